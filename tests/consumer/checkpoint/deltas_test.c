/* The modes of saving, and what a delta may be applied to. */
#include <math.h>

#include "tests/consumer/checkpoint/tables.h"
#include "tests/kernels/on_device.h"
#include "tests/support/backend.h"

static struct slotfeed_table *new_table(void)
{
    struct slotfeed_table_options options = options_for(SLOTFEED_ADAM);
    options.rules.create_threshold = 2;
    return create(options);
}

/* Each of the keys from `first` up to `end` gets this many clicks. */
static void push(struct slotfeed_table *table, int64_t first, int64_t end, float clicks)
{
    size_t count = (size_t)(end - first);
    int64_t *keys = pinned(NULL, count * sizeof *keys);
    float *values = pinned(NULL, count * VALUES * sizeof *values);
    for (size_t i = 0; i < count * VALUES; i++) {
        keys[i / VALUES] = first + (int64_t)(i / VALUES);
        values[i] = i % VALUES < 2 ? clicks : 0.01F * (float)(i % 7 + 1);
    }
    struct slotfeed_table_call call = { .keys = keys, .count = count };
    struct slotfeed_table_gradients gradients = { .values = values, .batch_size = 1 };
    call_succeeds(slotfeed_table_push(table, &call, &gradients, &failure));
    free_device_memory();
}

static struct slotfeed_save_options exactly(enum slotfeed_save_mode mode)
{
    struct slotfeed_save_options options = in_mode(mode);
    options.thresholds = (struct slotfeed_table_filter){ 0, 0, UINT32_MAX };
    return options;
}

static const char *base_of(struct slotfeed_table *table, const char *name)
{
    return saved_as(table, name, exactly(SLOTFEED_SAVE_BASE));
}

static const char *delta_of(struct slotfeed_table *table, const char *name)
{
    return saved_as(table, name, exactly(SLOTFEED_SAVE_DELTA));
}

static struct slotfeed_checkpoint_info about(const char *path)
{
    struct slotfeed_checkpoint_info *info;
    call_succeeds(slotfeed_checkpoint_describe(path, true, &info, &failure));
    struct slotfeed_checkpoint_info copy = *info;
    free(info);
    return copy;
}

static int apply(struct slotfeed_table *table, const char *path)
{
    return slotfeed_table_apply_delta(table, path, NULL, &failure);
}

static void each_mode_has_its_rows_and_its_effect(void **state)
{
    static const struct {
        enum slotfeed_save_mode mode;
        unsigned written; /* a bit for each key */
    } cases[] = { { SLOTFEED_SAVE_FULL, 0x1f },
                  { SLOTFEED_SAVE_DELTA, 0x01 },
                  { SLOTFEED_SAVE_BASE, 0x15 },
                  { SLOTFEED_SAVE_DAILY, 0x1f } };
    /* At all three thresholds; then short of each in turn; then unchanged. */
    float values[5][VALUES] = { { 1.5F, 1.5F }, { 1.4F, 1.4F }, { 9, 9 }, { 9, 9 }, { 9, 9 } };
    float gains[] = { 0.25F, 1, 0.24F, 1, 0 };
    int32_t days[] = { 16, 0, 0, 17, 0 };
    struct slotfeed_table_rows rows = { (int64_t[]){ 0, 1, 2, 3, 4 }, 5, .values = values[0],
                                        .delta_scores = gains, .unseen_days = days };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum slotfeed_save_mode mode = cases[i].mode;
        describe_case("mode %d", mode);
        struct slotfeed_table *table = new_table();
        call_succeeds(slotfeed_table_set_rows(table, &rows, &failure));
        saved(table, "start");
        const char *path = saved_as(table, scratch_format("mode-%d", mode), in_mode(mode));
        assert_int_equal(about(path).rows, __builtin_popcount(cases[i].written));
        struct slotfeed_table_rows after = rows_of(table);
        bool resets = mode == SLOTFEED_SAVE_DELTA || mode == SLOTFEED_SAVE_BASE;
        for (size_t key = 0; key < 5; key++) {
            bool is_reset = resets && (cases[i].written >> key & 1);
            assert_true(after.delta_scores[key] == (is_reset ? 0 : gains[key]));
            assert_int_equal(after.unseen_days[key], days[key] + (mode == SLOTFEED_SAVE_DAILY));
        }
        slotfeed_table_destroy(table);
    }
}

static void exact_deltas_hold_what_changed_and_give_the_table(void **state)
{
    struct slotfeed_table *table = new_table();
    push(table, 0, 100, 1);
    struct slotfeed_table *served = opened(base_of(table, "base"));
    static const struct {
        int64_t first, end;
        float clicks;
    } steps[] = { { 90, 120, 1 }, { 0, 0, 1 }, { 95, 97, 1e-9F }, { 98, 125, 0 } };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        describe_case("delta %zu", i);
        push(table, steps[i].first, steps[i].end, steps[i].clicks);
        if (i % 2)
            saved_as(table, "daily", in_mode(SLOTFEED_SAVE_DAILY));
        const char *delta = delta_of(table, scratch_format("delta-%zu", i));
        assert_int_equal(about(delta).rows, steps[i].end - steps[i].first);
        call_succeeds(apply(served, delta));
        check_holds(served, rows_of(table));
    }
    slotfeed_table_destroy(served);
    slotfeed_table_destroy(table);
}

static void a_delta_applies_only_to_what_it_follows(void **state)
{
    struct slotfeed_table *table = new_table(), *empty = new_table();
    push(table, 0, 10, 1);
    const char *base = base_of(table, "base");
    push(table, 5, 15, 1);
    const char *first = delta_of(table, "first");
    push(table, 0, 3, 1);
    const char *second = delta_of(table, "second");
    assert_int_equal(about(second).follows[0], about(first).id);

    call_fails(apply(empty, first), -ESTALE, "from no checkpoint");
    call_fails(slotfeed_table_load(empty, first, NULL, &failure), -EINVAL, "load its base");
    struct slotfeed_table *served = opened(base), *fork = opened(base);
    struct slotfeed_table_rows before = rows_of(served);
    call_fails(apply(served, second), -ESTALE, "follows checkpoint");
    call_fails(apply(served, base), -EINVAL, "not a delta");
    size_t size;
    char *bytes = (char *)scratch_read(first, &size);
    bytes[size - 1] ^= 1;
    call_fails(apply(served, scratch_write_bytes("harmed", bytes, size)), -EBADMSG, "checksum");
    check_holds(served, before);

    saved(served, "snapshot");
    call_succeeds(apply(served, first));
    call_fails(apply(served, first), -ESTALE, "already");
    push(fork, 5, 6, 1);
    call_fails(apply(fork, first), -ESTALE, "has changed since");
    call_fails(apply(served, delta_of(fork, "forked")), -ESTALE, "follows checkpoint");
    call_succeeds(apply(served, second));

    struct slotfeed_save_options options = exactly(SLOTFEED_SAVE_DELTA);
    call_fails(slotfeed_table_save(table, base, &options, NULL, &failure), -EEXIST, "of its own");
    call_fails(slotfeed_table_save(table, second, &options, NULL, &failure), -EEXIST, "of its own");
    slotfeed_table_destroy(fork);
    slotfeed_table_destroy(served);
    slotfeed_table_destroy(empty);
    slotfeed_table_destroy(table);
}

static void a_resumed_job_continues_the_series(void **state)
{
    struct slotfeed_table *table = new_table();
    push(table, 0, 10, 1);
    struct slotfeed_table *served = opened(base_of(table, "base"));
    push(table, 8, 12, 1);
    const char *full = saved(table, "full"), *stray = delta_of(served, "stray");
    struct slotfeed_table *resumed = opened(full), *backup = opened(full);
    call_fails(apply(backup, stray), -ESTALE, "has changed since");
    call_succeeds(slotfeed_table_load(served, scratch_path("base"), NULL, &failure));
    push(resumed, 0, 2, 1);
    const char *delta = delta_of(resumed, "resumed");
    assert_int_equal(about(delta).rows, 6);
    call_succeeds(apply(served, delta));
    call_succeeds(apply(backup, delta));
    check_holds(served, rows_of(resumed));
    check_holds(backup, rows_of(resumed));
    slotfeed_table_destroy(backup);
    slotfeed_table_destroy(resumed);
    slotfeed_table_destroy(served);
    slotfeed_table_destroy(table);
}

static void edit(struct slotfeed_table *table, unsigned way)
{
    struct slotfeed_table_filter kept = { 0.6, -INFINITY, 30 };
    struct slotfeed_table_rows row = { .keys = (int64_t[]){ 99 }, .count = 1 };
    struct slotfeed_save_options options = exactly(SLOTFEED_SAVE_DELTA);
    if (way == 0)
        call_succeeds(slotfeed_table_shrink(table, 0.5, &kept, NULL, &failure));
    else if (way == 1)
        call_succeeds(slotfeed_table_set_rows(table, &row, &failure));
    else
        call_succeeds(
            slotfeed_table_export_paddle(table, scratch_path("text"), &options, NULL, &failure));
}

static void what_rows_cannot_show_makes_a_delta_whole(void **state)
{
    struct slotfeed_table *table = new_table(), *served = new_table();
    push(table, 0, 10, 1);
    call_succeeds(apply(served, delta_of(table, "opening")));
    for (unsigned way = 0; way < 3; way++) {
        describe_case("way %u", way);
        push(table, 0, 4, 1);
        edit(table, way);
        const char *delta = delta_of(table, scratch_format("whole-%u", way));
        assert_true(about(delta).is_whole);
        call_succeeds(apply(served, delta));
        check_holds(served, rows_of(table));
    }
    assert_int_equal(rows_of(served).count, 5);
    call_fails(apply(served, scratch_path("whole-0")), -ESTALE, "can be loaded instead");
    assert_false(about(delta_of(table, "closing")).is_whole);
    call_succeeds(slotfeed_table_clear(served, &failure));
    call_fails(apply(served, scratch_path("closing")), -ESTALE, "from no checkpoint");
    slotfeed_table_destroy(served);
    slotfeed_table_destroy(table);
}

static void a_series_passes_between_worlds(void **state)
{
    struct slotfeed_table *table = new_table();
    push(table, 0, 50, 1);
    const char *base = base_of(table, "base");
    struct world *three = world_of(3, options_for(SLOTFEED_ADAM));
    struct world *two = world_of(2, options_for(SLOTFEED_ADAM));
    call_succeeds(all(three, LOAD, base));
    call_succeeds(all(two, LOAD, base));
    for (unsigned step = 0; step < 2; step++) {
        struct slotfeed_table *owner = three->ranks[sf_owner_of(99, 3)].table;
        if (step == 0)
            push(owner, 99, 100, 1);
        else
            edit(owner, 1);
        for (uint32_t rank = 0; rank < 3; rank++)
            three->ranks[rank].options = exactly(SLOTFEED_SAVE_DELTA);
        const char *delta = scratch_path("divided-%u", step);
        call_succeeds(all(three, SAVE, delta));
        assert_int_equal(about(delta).rows, step ? 51 : 1);
        call_succeeds(all(two, APPLY, delta));
        check_divided(two, 51);
    }
    end_world(two);
    end_world(three);
    slotfeed_table_destroy(table);
}

int main(int argc, char **argv)
{
    backend_choose(argc, argv);
    open_device(backend_device_id());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mode_has_its_rows_and_its_effect),
        cmocka_unit_test(exact_deltas_hold_what_changed_and_give_the_table),
        cmocka_unit_test(a_delta_applies_only_to_what_it_follows),
        cmocka_unit_test(a_resumed_job_continues_the_series),
        cmocka_unit_test(what_rows_cannot_show_makes_a_delta_whole),
        cmocka_unit_test(a_series_passes_between_worlds),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    sf_threads_destroy(device.threads);
    return failed;
}
