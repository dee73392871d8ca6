#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/consumer/table/rig.h"
#include "tests/support/backend.h"

#define refuses_rule(member, value, text)                                                          \
    do {                                                                                           \
        struct slotfeed_table_options options = usual_options();                                   \
        options.rules.member = value;                                                              \
        check_refused(options, text);                                                              \
    } while (0)

static void check_refused(struct slotfeed_table_options options, const char *text)
{
    struct slotfeed_table *table;
    call_is_refused(slotfeed_table_create(&options, &table, &failure), text);
    assert_null(table);
}

static void bad_rules_are_explained(void **state)
{
    refuses_rule(width, 4097, "at most 4096");
    refuses_rule(optimizer, 4, "optimizer");
    refuses_rule(beta2, 1, "beta2 is 1, but must be from 0 to below 1");
    refuses_rule(vector.learning_rate, NAN, "the vector's learning rate is nan");
    refuses_rule(weight.lowest, 11, "embed_w's lower bound");
    refuses_rule(slot_count, 1, "0 without slots");

    struct slotfeed_table_slot slots[65];
    for (uint32_t i = 0; i < COUNT_OF(slots); i++)
        slots[i] = (struct slotfeed_table_slot){ (int32_t)i, .width = 65 - i };
    struct slotfeed_table_options options = usual_options();
    options.rules.slots = slots;
    options.rules.slot_count = 65;
    check_refused(options, "64 different widths");
    slots[0] = slots[1];
    check_refused(options, "slot 1 is listed twice");

    options.rules.slots = slots + 1;
    options.rules.slot_count = 64;
    struct slotfeed_table *table = make_table(options);
    slots[1].number = 100;
    call_is_refused(slotfeed_table_set_rules(table, &options.rules, &failure), "cannot change");
    assert_int_equal(slotfeed_table_get_rules(table)->slots[0].number, 1);
    slotfeed_table_destroy(table);
}

static void bad_calls_change_nothing(void **state)
{
    struct slotfeed_table_options options = usual_options();
    options.rules.has_padding = true;
    struct slotfeed_table *table = make_table(options);
    const int64_t keys[] = { 1, 0 };
    struct slotfeed_table_bags bags = { .records = 3, .slot_count = 1 };
    struct slotfeed_table_call call = { upload(keys, sizeof keys), .count = 2 };
    struct slotfeed_table_gradients gradients = { .values = upload(NULL, 256) };
    call_is_refused(slotfeed_table_pull(table, &call, true, NULL, &failure), "out is NULL");
    call_is_refused(slotfeed_table_push(table, &call, &gradients, &failure), "batch_size is 0");
    gradients.batch_size = 2;
    call_is_refused(slotfeed_table_merge(table, &call, &gradients, NULL, NULL, &failure),
                    "needs distinct");
    call.bags = &bags;
    call_is_refused(slotfeed_table_push(table, &call, &gradients, &failure),
                    "as many keys as bags");
    call.count = SIZE_MAX;
    call_is_refused(slotfeed_table_push(table, &call, &gradients, &failure), "at most 1073741824");
    call_is_refused(slotfeed_table_shrink(table, 1.5, NULL, NULL, &failure), "decay is 1.5");
    struct slotfeed_table_rows rows = { keys, .count = 2 };
    call_is_refused(slotfeed_table_set_rows(table, &rows, &failure),
                    "key 0 is this table's padding");
    rows.widths = (int32_t[]){ 8, 9 };
    call_is_refused(slotfeed_table_set_rows(table, &rows, &failure), "width 9");
    call_succeeds(
        slotfeed_table_push(table, &(struct slotfeed_table_call){ 0 }, &gradients, &failure));
    assert_int_equal(counts_of(table).rows, 0);
    free_device_memory();
    slotfeed_table_destroy(table);
}

/* Ranks that run different releases must agree. */
static void owners_never_change(void **state)
{
    struct slotfeed_table *table = make_table(usual_options());
    const int64_t keys[] = { 0, 1, 2, -1, 123456789 };
    struct slotfeed_table_call call = { upload(keys, sizeof keys), .count = COUNT_OF(keys) };
    const int32_t wanted[] = { 947, 995, 770, 807, 313 };
    int32_t *owners = upload(NULL, sizeof wanted);
    call_succeeds(slotfeed_table_owners(table, &call, 1000, owners, &failure));
    assert_memory_equal(download(owners, sizeof wanted), wanted, sizeof wanted);
    free_device_memory();
    slotfeed_table_destroy(table);
}

enum { PUSHES = 300, PUSHED_KEYS = 500 };

struct pusher {
    struct slotfeed_table *table;
    struct slotfeed_table_call call;
    struct slotfeed_table_gradients gradients;
    int rc;
};

static void *push_often(void *context)
{
    struct pusher *pusher = context;
    struct slotfeed_error error;
    for (int i = 0; pusher->rc == 0 && i < PUSHES; i++)
        pusher->rc = slotfeed_table_push(pusher->table, &pusher->call, &pusher->gradients, &error);
    return NULL;
}

static void threads_and_streams_take_turns(void **state)
{
    struct slotfeed_table *table = make_table(usual_options());
    int64_t keys[PUSHED_KEYS];
    float gradients[PUSHED_KEYS][11] = { 0 };
    for (size_t i = 0; i < PUSHED_KEYS; i++) {
        keys[i] = key_for(i);
        gradients[i][0] = 1;
    }
    struct pusher pushers[2];
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++) {
        pushers[i] = (struct pusher){ table,
                                      { upload(keys, sizeof keys), .count = PUSHED_KEYS },
                                      { upload(gradients, sizeof gradients), .batch_size = 1 },
                                      0 };
        succeed(sf_stream_wait(&device, NULL, &err));
        succeed(sf_stream_create(&device, (struct sf_stream **)&pushers[i].call.stream, &err));
        assert_int_equal(pthread_create(&threads[i], NULL, push_often, &pushers[i]), 0);
    }
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_join(threads[i], NULL) | pushers[i].rc, 0);
    const float *rows = pull(table, keys, PUSHED_KEYS, false);
    for (size_t i = 0; i < PUSHED_KEYS; i++)
        check_near(rows[i * 11], 2 * PUSHES, 0);
    for (size_t i = 0; i < 2; i++)
        sf_stream_destroy(&device, pushers[i].call.stream);

    pid_t child = fork();
    struct slotfeed_table_counts counts = { 0 };
    if (child == 0)
        _exit(slotfeed_table_get_counts(table, &counts, &failure) == -ECHILD ? 1
              : counts.rows == PUSHED_KEYS                                   ? 2
                                                                             : 3);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), backend_is_cuda() ? 1 : 2);
    slotfeed_table_destroy(table);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_rules_are_explained),
        cmocka_unit_test(bad_calls_change_nothing),
        cmocka_unit_test(owners_never_change),
        cmocka_unit_test(threads_and_streams_take_turns),
    };
    return run_table_tests(argc, argv, tests);
}
