/* Tables of seeded rows, and ranks that are threads. */
#ifndef SF_TESTS_CHECKPOINT_TABLES_H
#define SF_TESTS_CHECKPOINT_TABLES_H

#include <dirent.h>
#include <pthread.h>
#include <slotfeed_checkpoint.h>
#include <stdlib.h>

#include "kernels/table/owner.h"
#include "tests/support/backend.h"
#include "tests/support/calls.h"
#include "tests/support/random.h"
#include "tests/support/scratch.h"

enum { WIDEST = 5, VALUES = 3 + WIDEST };

static inline struct slotfeed_table_options options_for(enum slotfeed_optimizer optimizer)
{
    static const struct slotfeed_table_slot slots[] = { { 1, WIDEST, true, 0.25 },
                                                        { 2, 1, false, 0 } };
    struct slotfeed_table_options options = SLOTFEED_TABLE_OPTIONS_INIT;
    options.device = backend_is_cuda() ? SLOTFEED_DEVICE_CUDA : SLOTFEED_DEVICE_CPU;
    options.rules.optimizer = optimizer;
    options.rules.width = 3;
    options.rules.slots = slots;
    options.rules.slot_count = COUNT_OF(slots);
    return options;
}

static inline struct slotfeed_table *create(struct slotfeed_table_options options)
{
    struct slotfeed_table *table;
    call_succeeds(slotfeed_table_create(&options, &table, &failure));
    return table;
}

static inline size_t state_floats(const struct slotfeed_table *table, uint32_t width)
{
    enum slotfeed_optimizer optimizer = slotfeed_table_get_rules(table)->optimizer;
    return slotfeed_optimizer_state_floats(optimizer, 1) +
           slotfeed_optimizer_state_floats(optimizer, width);
}

static inline struct slotfeed_table_rows room_for(const struct slotfeed_table *table, size_t count)
{
    size_t column = 4 * count + 4;
    return (struct slotfeed_table_rows){ scratch_allocate(2 * column),
                                         count,
                                         scratch_allocate(column),
                                         scratch_allocate(column * VALUES),
                                         scratch_allocate(column * state_floats(table, WIDEST)),
                                         scratch_allocate(column),
                                         scratch_allocate(column),
                                         scratch_allocate(column) };
}

enum floats { ANY_BITS, FINITE };

static inline void fill_floats(struct random *random, enum floats kind, float *to, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)random_bits(random);
        if (kind == FINITE && (bits & 0x7f800000) == 0x7f800000)
            bits &= 0x807fffff;
        memcpy(&to[i], &bits, sizeof bits);
    }
}

/* Rows of every width, among them those of the keys 0 and -1. */
static inline struct slotfeed_table *filled(struct slotfeed_table_options options, size_t count,
                                            unsigned seed, enum floats kind)
{
    struct slotfeed_table *table = create(options);
    struct random random = { seed };
    struct slotfeed_table_rows rows = room_for(table, count);
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)rows.keys)[i] = i < 2 ? -(int64_t)i : (int64_t)random_bits(&random);
        rows.slots[i] = (int32_t)(i % 4) - 1;
        uint32_t width = random_one_in(&random, 3) ? 0 : (uint32_t[]){ 3, 3, WIDEST, 1 }[i % 4];
        rows.widths[i] = (int32_t)width;
        rows.unseen_days[i] = (int32_t)random_size(&random, 65536) - 1;
        fill_floats(&random, kind, &rows.delta_scores[i], 1);
        fill_floats(&random, kind, rows.values + i * VALUES, 3 + width);
        fill_floats(&random, kind, rows.states + i * state_floats(table, WIDEST),
                    state_floats(table, width));
    }
    call_succeeds(slotfeed_table_set_rows(table, &rows, &failure));
    return table;
}

static inline struct slotfeed_table_rows rows_of(struct slotfeed_table *table)
{
    int64_t *keys;
    size_t count;
    call_succeeds(slotfeed_table_list_keys(table, NULL, &keys, &count, &failure));
    struct slotfeed_table_rows rows = room_for(table, count);
    if (count > 0)
        memcpy((int64_t *)rows.keys, keys, count * sizeof *keys);
    free(keys);
    call_succeeds(slotfeed_table_get_rows(table, &rows, &failure));
    return rows;
}

static inline void check_holds(struct slotfeed_table *table, struct slotfeed_table_rows expected)
{
    const void *mark = scratch_mark();
    struct slotfeed_table_rows rows = rows_of(table);
    assert_int_equal(rows.count, expected.count);
#define check_column(name, count_in_row)                                                           \
    check(memcmp(rows.name, expected.name, rows.count *(count_in_row) * sizeof *rows.name) == 0,   \
          "the " #name " differ")
    check_column(keys, 1);
    check_column(widths, 1);
    check_column(slots, 1);
    check_column(unseen_days, 1);
    check_column(delta_scores, 1);
    check_column(values, VALUES);
    check_column(states, state_floats(table, WIDEST));
    scratch_rewind(mark);
}

static inline struct slotfeed_save_options in_mode(enum slotfeed_save_mode mode)
{
    struct slotfeed_save_options options = SLOTFEED_SAVE_OPTIONS_INIT;
    options.mode = mode;
    return options;
}

static inline const char *saved_as(struct slotfeed_table *table, const char *name,
                                   struct slotfeed_save_options options)
{
    const char *path = scratch_path("%s", name);
    call_succeeds(slotfeed_table_save(table, path, &options, NULL, &failure));
    return path;
}

static inline const char *saved(struct slotfeed_table *table, const char *name)
{
    return saved_as(table, name, in_mode(SLOTFEED_SAVE_FULL));
}

static inline struct slotfeed_table *opened(const char *path)
{
    struct slotfeed_table_options options = SLOTFEED_TABLE_OPTIONS_INIT;
    options.device = options_for(SLOTFEED_ADAGRAD).device;
    struct slotfeed_table *table;
    call_succeeds(slotfeed_table_open(path, &options, NULL, &table, &failure));
    return table;
}

static inline bool are_same_files(const char *one, const char *other)
{
    const void *mark = scratch_mark();
    size_t size, other_size;
    const char *bytes = scratch_read(one, &size), *other_bytes = scratch_read(other, &other_size);
    bool are_same = size == other_size && memcmp(bytes, other_bytes, size) == 0;
    scratch_rewind(mark);
    return are_same;
}

static inline unsigned count_drafts(void)
{
    DIR *folder = opendir(scratch_folder());
    check(folder, "cannot list the scratch folder");
    unsigned count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += strncmp(entry->d_name, ".slotfeed-draft-", 16) == 0;
    closedir(folder);
    return count;
}

enum verb { SAVE, LOAD, APPLY, EXPORT, IMPORT };

struct world {
    uint32_t size;
    enum verb verb;
    pthread_barrier_t barrier;
    struct rank {
        struct world *world;
        struct slotfeed_table *table;
        const char *path;
        struct slotfeed_save_options options;
        const void *offer;
        int rc;
        struct slotfeed_error failure;
    } ranks[5];
};

static inline struct world *world_of(uint32_t size, struct slotfeed_table_options options)
{
    struct world *world = scratch_allocate(sizeof *world);
    world->size = size;
    for (uint32_t i = 0; i < size; i++)
        world->ranks[i] = (struct rank){ world, create(options), .options = in_mode(0) };
    return world;
}

static inline void end_world(struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++)
        slotfeed_table_destroy(world->ranks[i].table);
}

static inline int gather_from_threads(void *context, const void *mine, size_t bytes, void *all)
{
    struct rank *rank = context;
    struct world *world = rank->world;
    rank->offer = mine;
    pthread_barrier_wait(&world->barrier);
    for (uint32_t i = 0; i < world->size; i++)
        memcpy((char *)all + i * bytes, world->ranks[i].offer, bytes);
    pthread_barrier_wait(&world->barrier);
    return 0;
}

static inline void *act(void *context)
{
    struct rank *rank = context;
    struct world *world = rank->world;
    struct slotfeed_ranks ranks = { (uint32_t)(rank - world->ranks), world->size,
                                    gather_from_threads, rank };
    if (world->verb == SAVE || world->verb == EXPORT)
        rank->rc = (world->verb == SAVE ? slotfeed_table_save : slotfeed_table_export_paddle)(
            rank->table, rank->path, &rank->options, &ranks, &rank->failure);
    else
        rank->rc = (world->verb == LOAD    ? slotfeed_table_load
                    : world->verb == APPLY ? slotfeed_table_apply_delta
                                           : slotfeed_table_import_paddle)(rank->table, rank->path,
                                                                           &ranks, &rank->failure);
    return NULL;
}

/* The last rank uses `last_path`. All must end alike, and `failure` is rank 0's. */
static inline int all_with(struct world *world, enum verb verb, const char *path,
                           const char *last_path)
{
    pthread_t threads[COUNT_OF(world->ranks)];
    world->verb = verb;
    pthread_barrier_init(&world->barrier, NULL, world->size);
    for (uint32_t i = 0; i < world->size; i++) {
        world->ranks[i].path = i + 1 == world->size ? last_path : path;
        assert_int_equal(pthread_create(&threads[i], NULL, act, &world->ranks[i]), 0);
    }
    for (uint32_t i = 0; i < world->size; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&world->barrier);
    for (uint32_t i = 1; i < world->size; i++)
        assert_int_equal(world->ranks[i].rc, world->ranks[0].rc);
    failure = world->ranks[0].failure;
    return world->ranks[0].rc;
}

static inline int all(struct world *world, enum verb verb, const char *path)
{
    return all_with(world, verb, path, path);
}

static inline void check_divided(struct world *world, size_t total)
{
    for (uint32_t rank = 0; rank < world->size; rank++) {
        struct slotfeed_table_rows rows = rows_of(world->ranks[rank].table);
        for (size_t i = 0; i < rows.count; i++)
            assert_int_equal(sf_owner_of((uint64_t)rows.keys[i], world->size), rank);
        total -= rows.count;
    }
    assert_int_equal(total, 0);
}

#endif
