/* Nothing that a trainer can map holds bytes of another pipeline, however memory is reused. */
#include <string.h>
#include <sys/socket.h>

#include "consumer/reader.h"
#include "shm/ring_layout.h"
#include "tests/support/backend.h"
#include "tests/support/menu.h"
#include "tests/support/scratch.h"

enum { SECRET_ROWS = 200000, ROW_IDS = 8 };

/* The secret pipeline's name, the text of its files and the bytes of its ids are all made of these.
 */
#define SECRET_NAME "zqzqzqzq"
#define SECRET_TEXT "7a717a717a717a71"

static int start_service(void **state)
{
    menu_prepare();
    struct buffer row = { 0 }, text = { 0 };
    buffer_printf(&row, "%d", ROW_IDS);
    buffer_repeat(&row, " " SECRET_TEXT, ROW_IDS);
    buffer_add_char(&row, '\n');
    buffer_repeat(&text, row.bytes, SECRET_ROWS);
    scratch_write_bytes(SECRET_NAME, text.bytes, text.size);
    /* Its records fill every slab, load and scratch buffer. */
    struct service *service = *state =
        menu_service(backend_is_cuda() ? "memory = 48MiB" : "memory = 16MiB");
    service_add(service, SECRET_NAME,
                "files = " SECRET_NAME "\nformat = multislot\nslots = " SECRET_NAME ":hex");
    service_start(service);
    return 0;
}

static bool has_secret(const void *memory, size_t bytes)
{
    return memmem(memory, bytes, "zqzq", 4) || memmem(memory, bytes, SECRET_TEXT, 8);
}

static bool arena_has_secret(struct slotfeed_reader *reader)
{
    const struct sf_share *arena = &reader->loans.link->arena->share;
    const void *mark = scratch_mark();
    void *copy = scratch_allocate(arena->handle.bytes);
    struct sf_error err;
    check(sf_device_download(&reader->device, copy, arena->base, arena->handle.bytes, &err) == 0,
          "%s", err.message);
    bool is_found = has_secret(copy, arena->handle.bytes);
    scratch_rewind(mark);
    return is_found;
}

static bool catalogue_has_secret(const struct sf_catalogue *catalogue)
{
    return has_secret(catalogue->tensors, catalogue->tensor_count * sizeof *catalogue->tensors) ||
           has_secret(catalogue->fields, catalogue->field_count * sizeof *catalogue->fields);
}

/* Also shows that the search would find it. */
static struct slotfeed_reader *read_secrets(const struct service *service)
{
    struct slotfeed_reader *reader = trainer_open(trainer_options(service, SECRET_NAME));
    for (struct slotfeed_batch *batch; (batch = trainer_take_if_any(reader));)
        trainer_release(batch);
    assert_true(arena_has_secret(reader) && catalogue_has_secret(&reader->catalogue));
    return reader;
}

static void arenas_and_rings_hold_nothing_of_earlier_or_other_trainers(void **state)
{
    const struct service *service = *state;
    for (size_t i = 0; i < MENU_DISHES; i++) {
        const struct dish *dish = menu_dish(i);
        describe_case("pipeline %s", dish->pipeline);
        slotfeed_reader_close(read_secrets(service));
        struct slotfeed_reader *beside = trainer_open(trainer_options(service, SECRET_NAME));
        struct slotfeed_reader *reader = trainer_open(dish_options(dish, service->socket));
        for (size_t number = 0; number < dish->batches; number++) {
            struct slotfeed_error err;
            trainer_release(trainer_take(beside));
            check(dish_read(dish, reader, number, number + 1, &err), "%s", err.message);
            if (number % 16 == 0 || number + 1 == dish->batches)
                assert_false(arena_has_secret(reader));
        }
        const struct sf_ring_view *ring = &reader->loans.link->ring->view;
        assert_false(has_secret(ring->ready, ring->ready_bytes));
        assert_false(has_secret(ring->returned, ring->returned_bytes));
        assert_false(catalogue_has_secret(&reader->catalogue));
        /* Less would be a part of a block that the driver also gives to others. */
        if (backend_is_cuda())
            assert_int_equal(reader->loans.link->arena->share.handle.bytes % (2 * SF_MIB), 0);
        slotfeed_reader_close(reader);
        slotfeed_reader_close(beside);
    }
}

static void an_arena_that_is_kept_after_hanging_up_is_never_used_again(void **state)
{
    const struct service *service = *state;
    struct slotfeed_reader *lurker = trainer_open(dish_options(menu_dish(0), service->socket));
    trainer_take(lurker);
    shutdown(lurker->loans.link->connection.socket, SHUT_RDWR);
    for (int i = 0; i < 2; i++) {
        struct slotfeed_reader *reader = read_secrets(service);
        assert_false(arena_has_secret(lurker));
        slotfeed_reader_close(reader);
    }
    slotfeed_reader_close(lurker);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arenas_and_rings_hold_nothing_of_earlier_or_other_trainers),
        cmocka_unit_test(an_arena_that_is_kept_after_hanging_up_is_never_used_again),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
