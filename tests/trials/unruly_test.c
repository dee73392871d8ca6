/* Trainers that stop, die, keep silent or run wild disturb neither the service nor each other. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "consumer/reader.h"
#include "shm/ring_layout.h"
#include "shm/socket.h"
#include "tests/support/backend.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"
#include "tests/support/soak.h"
#include "tests/support/trainee.h"

enum { SOME_BATCHES = 20, SILENT_CLIENTS = 600 };

/* It reads all the while, and is judged last. */
static struct trainee *bystander;

static int start_service(void **state)
{
    menu_prepare();
    struct service *service = *state = menu_service("memory = 256MiB");
    service_start(service);
    bystander = trainee_create(service, menu_dish(3));
    trainee_start(bystander);
    return 0;
}

static struct trainee *start_trainee(const struct service *service, enum trainee_habit habit)
{
    struct trainee *trainee = trainee_create(service, menu_dish(0));
    trainee->habit = habit;
    trainee_start(trainee);
    if (!trainee_await(trainee, SOME_BATCHES))
        skip();
    return trainee;
}

static void a_stopped_trainer_holds_up_nobody_and_goes_on(void **state)
{
    struct trainee *trainee = start_trainee(*state, TRAINEE_PLAIN);
    for (unsigned round = 0; round < trial_rounds(2, 40, 8); round++) {
        assert_return_code(kill(trainee->pid, SIGSTOP), errno);
        menu_check(*state, menu_dish(round));
        assert_return_code(kill(trainee->pid, SIGCONT), errno);
        assert_true(trainee_await(trainee, 1 + round));
    }
    trainee_finish(trainee);
}

/* The last that the log says of it. */
static bool has_left(const struct service *service, pid_t trainer)
{
    const char *name = scratch_format("trainer %d ", trainer);
    const char *last = "";
    for (const char *at = scratch_read(service->log_path, NULL); (at = strstr(at, name)); at++)
        last = at + strlen(name);
    return strncmp(last, "left", strlen("left")) == 0;
}

static void check_orphan_keeps_nothing(const struct service *service, enum trainee_habit habit)
{
    struct trainee *trainee = start_trainee(service, habit);
    process_kill(trainee->pid);
    wait_until(has_left(service, trainee->pid));
    menu_check(service, &trainee->dish);
    assert_return_code(kill(trainee->child, SIGKILL), errno);
}

static void a_dead_trainer_is_cleared_away_though_its_child_lives(void **state)
{
    check_orphan_keeps_nothing(*state, TRAINEE_FORKS);
}

static void even_if_the_child_keeps_the_socket(void **state)
{
    int watch = sf_watch_process(getpid());
    if (watch < 0)
        skip(); /* this kernel has no pidfd */
    close(watch);
    check_orphan_keeps_nothing(*state, TRAINEE_FORKS_UNSEEN);
}

static void a_trainer_in_its_own_namespaces_needs_only_the_socket(void **state)
{
    struct service *service = *state;
    struct trainee *trainee = start_trainee(service, TRAINEE_IN_NAMESPACES);
    assert_true(trainee_await(trainee, trainee->dish.batches));
    trainee_finish(trainee);
}

static int dial(const struct service *service)
{
    int connection = -1;
    struct sf_error err;
    check(sf_socket_connect(service->socket, &connection, &err) == 0, "%s", err.message);
    return connection;
}

static bool is_answered(int connection, int milliseconds)
{
    return poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, milliseconds) == 1;
}

static void silent_clients_keep_nobody_out(void **state)
{
    int silent[SILENT_CLIENTS];
    for (size_t i = 0; i < SILENT_CLIENTS; i++)
        silent[i] = dial(*state);
    menu_check(*state, menu_dish(0));
    /* That did not wait for them to be timed out. */
    assert_true(is_answered(silent[0], 0));
    assert_false(is_answered(silent[SILENT_CLIENTS - 1], 0));
    if (is_soaking())
        assert_true(is_answered(silent[SILENT_CLIENTS - 1], PATIENCE_MILLISECONDS));
    for (size_t i = 0; i < SILENT_CLIENTS; i++)
        close(silent[i]);
}

/* Small numbers pass for counts and nodes, and so get further than large ones. */
static uint64_t wild_number(struct random *random)
{
    uint64_t size = random_size(random, random_one_in(random, 2) ? 4096 : UINT64_MAX / 2) - 1;
    return random_one_in(random, 4) ? ~size : size;
}

static void fill_wildly(struct random *random, void *memory, size_t bytes)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t))
        memcpy((char *)memory + at, &(uint64_t){ wild_number(random) }, sizeof(uint64_t));
}

/* Goes on while the service fills the places that were given back. */
static void scribble_on_arena(struct slotfeed_reader *reader, const void *ink, size_t ink_bytes)
{
    const struct sf_share *arena = &reader->loans.link->arena->share;
    struct sf_error err;
    for (size_t at = 0; at < arena->handle.bytes; at += ink_bytes)
        check(sf_device_download(&reader->device, (char *)arena->base + at, ink,
                                 sf_min(ink_bytes, arena->handle.bytes - at), &err) == 0,
              "%s", err.message);
}

static void a_trainer_that_scribbles_on_its_arena_spoils_only_its_own_batches(void **state)
{
    enum { INK_BYTES = 256 << 10 };
    const struct service *service = *state;
    struct random random = random_for_case(1);
    void *ink = scratch_allocate(INK_BYTES);
    fill_wildly(&random, ink, INK_BYTES);
    for (size_t i = 0; i < MENU_DISHES; i++) {
        struct slotfeed_options options = dish_options(menu_dish(i), service->socket);
        options.epochs = 0;
        options.reconnect_ms = -1;
        describe_case("pipeline %s", options.pipeline);
        struct slotfeed_reader *reader = trainer_open(options);
        trainer_release(trainer_take(reader));
        for (double end = sf_now() + 1e-3 * trial_rounds(150, 2000, 1000); sf_now() < end;) {
            struct slotfeed_batch *batch;
            struct slotfeed_error err;
            int code = slotfeed_reader_next(reader, 0, &batch, &err);
            check(code == 0 || code == -ETIMEDOUT || code == -ENODATA, "%s", err.message);
            if (batch)
                trainer_release(batch);
            else
                scribble_on_arena(reader, ink, INK_BYTES);
        }
        menu_check(service, menu_dish(i));
        slotfeed_reader_close(reader);
    }
}

static void scribble_on_ring(struct random *random, struct sf_link *link)
{
    struct sf_returned_queue *queue = link->ring->view.returned;
    for (size_t i = 0; i < SF_MAX_PLACES; i++)
        queue->tickets[i] = random_one_in(random, 50)
                                ? wild_number(random)
                                : random_below(random, 2) << 32 | random_below(random, 8);
    _Atomic uint64_t *counters[] = { &queue->taken, &queue->returned, &queue->awaited,
                                     &queue->later_epochs, &queue->awaited_since };
    *random_pick(random, counters) += wild_number(random);
    queue->is_asleep = (uint32_t)wild_number(random);
    sf_connection_ring_doorbell(&link->connection);
}

static void a_trainer_that_scribbles_on_its_ring_harms_only_itself(void **state)
{
    const struct service *service = *state;
    for (unsigned round = 0; round < trial_rounds(24, 1000, 200); round++) {
        struct random random = random_for_case(round);
        struct slotfeed_reader *reader =
            trainer_open(dish_options(menu_dish(round), service->socket));
        trainer_take(reader);
        const struct sf_ring_view *view = &reader->loans.link->ring->view;
        assert_int_equal(mprotect(view->ready, view->ready_bytes, PROT_READ | PROT_WRITE), -1);
        for (int i = 0; i < 8; i++, usleep(200))
            scribble_on_ring(&random, reader->loans.link);
        slotfeed_reader_close(reader);
    }
    menu_check(service, menu_dish(0));
}

static void send_rubbish(struct random *random, int connection)
{
    struct sf_message message;
    fill_wildly(random, &message, sizeof message);
    message.version = random_one_in(random, 8) ? message.version : SF_PROTOCOL_VERSION;
    message.kind = (uint32_t)random_below(random, 16);
    int fds[SF_MESSAGE_MAX_FDS] = { bystander->memory, bystander->memory, bystander->memory };
    struct sf_error ignored; /* it may have hung up already */
    if (random_one_in(random, 2) || sf_message_send(connection, &message, fds, &ignored) < 0)
        send(connection, &message, random_size(random, sizeof message),
             MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void malformed_messages_end_only_their_connection(void **state)
{
    const struct service *service = *state;
    for (unsigned round = 0; round < trial_rounds(40, 2000, 200); round++) {
        struct random random = random_for_case(round);
        struct slotfeed_reader *reader =
            round % 2 ? trainer_open(dish_options(menu_dish(round / 2), service->socket)) : NULL;
        int connection = reader ? reader->loans.link->connection.socket : dial(service);
        struct pollfd hang_up = { .fd = connection };
        wait_until((send_rubbish(&random, connection), poll(&hang_up, 1, 1) == 1));
        if (!reader)
            close(connection);
        slotfeed_reader_close(reader);
    }
    menu_check(service, menu_dish(1));
}

/* Its identity stays right, or it would be refused at once. */
static void distort(struct random *random, struct sf_hello *hello)
{
    struct sf_position *position = &hello->position;
    struct sf_stretch *stretch = &position->stretches[random_below(random, 2)];
    uint64_t *wide[] = { &hello->epoch,
                         &hello->skip,
                         &hello->epochs,
                         &stretch->steps,
                         &position->progress.epoch,
                         &position->progress.batch,
                         &position->progress.window,
                         &position->progress.row };
    uint32_t *narrow[] = { &hello->flags,
                           &hello->batch_size,
                           &hello->rank,
                           &hello->world,
                           &position->world,
                           &position->batch_size,
                           &position->stretch_count,
                           &position->file_count,
                           &stretch->world,
                           &stretch->batch_size };
    if (random_one_in(random, 2))
        *random_pick(random, wide) = wild_number(random);
    else
        *random_pick(random, narrow) = (uint32_t)wild_number(random);
}

/* What a trainer of the dish would send to resume at its start. */
static struct sf_message resuming_hello(const struct service *service, const struct dish *dish)
{
    struct slotfeed_reader *reader = trainer_open(dish_options(dish, service->socket));
    struct sf_message message = reader->caller.greeting;
    message.hello.flags |= SF_HELLO_HAS_POSITION;
    message.hello.position = reader->start->position;
    slotfeed_reader_close(reader);
    return message;
}

static bool is_welcomed(const struct service *service, struct sf_message message)
{
    int connection = dial(service), fds[SF_MESSAGE_MAX_FDS];
    struct sf_error err;
    check(sf_message_send(connection, &message, NULL, &err) == 0 &&
              is_answered(connection, PATIENCE_MILLISECONDS) &&
              sf_message_receive(connection, &message, fds, &err) == 0,
          "the service gave no answer");
    sf_message_close_fds(&message, fds);
    if (message.kind == SF_MESSAGE_WELCOME)
        usleep(2000); /* for it to start on the batches */
    close(connection);
    return message.kind == SF_MESSAGE_WELCOME;
}

static void a_wild_hello_is_served_or_refused(void **state)
{
    const struct service *service = *state;
    struct sf_message hellos[MENU_DISHES];
    for (size_t i = 0; i < MENU_DISHES; i++) {
        struct sf_message last = hellos[i] = resuming_hello(service, menu_dish(i));
        last.hello.position.progress.batch = UINT64_MAX;
        assert_false(is_welcomed(service, last));
    }
    unsigned rounds = random_rounds(trial_rounds(120, 5000, 500));
    unsigned served = 0;
    for (unsigned round = 0; round < rounds; round++) {
        struct random random = random_for_case(round);
        describe_case("hello %u", round);
        struct sf_message message = hellos[round % MENU_DISHES];
        if (random_one_in(&random, 2)) {
            struct sf_position *position = &message.hello.position;
            position->stretches[0] = position->stretches[1] = (struct sf_stretch){ 3, 7, 2 };
            position->stretch_count = 2;
            position->progress.batch = 5;
        }
        for (uint64_t left = random_between(&random, 1, 3); left > 0; left--)
            distort(&random, &message.hello);
        served += is_welcomed(service, message);
    }
    assert_in_range(served, 1, rounds - 1);
}

static void the_bystander_noticed_nothing(void **state)
{
    assert_true(trainee_await(bystander, SOME_BATCHES));
    trainee_finish(bystander);
    assert_int_equal(bystander->held_in_outages, 0);
}

int main(int argc, char **argv)
{
    trainee_main(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stopped_trainer_holds_up_nobody_and_goes_on),
        cmocka_unit_test(a_dead_trainer_is_cleared_away_though_its_child_lives),
        cmocka_unit_test(even_if_the_child_keeps_the_socket),
        cmocka_unit_test(a_trainer_in_its_own_namespaces_needs_only_the_socket),
        cmocka_unit_test(silent_clients_keep_nobody_out),
        cmocka_unit_test(a_trainer_that_scribbles_on_its_ring_harms_only_itself),
        cmocka_unit_test(malformed_messages_end_only_their_connection),
        cmocka_unit_test(a_wild_hello_is_served_or_refused),
        cmocka_unit_test(a_trainer_that_scribbles_on_its_arena_spoils_only_its_own_batches),
        cmocka_unit_test(the_bystander_noticed_nothing),
        cmocka_unit_test(service_ends_cleanly),
    };
    return cmocka_run_group_tests(tests, start_service, NULL);
}
