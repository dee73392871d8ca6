/* The order of each call's steps. */
#include "kernels/arrays/arrays.h"
#include "kernels/cache/layout.h"
#include "kernels/cache/lookup_steps.h"
#include "kernels/cache/store_steps.h"

struct run {
    struct sf_cache *cache;
    struct sf_device *device;
    struct sf_stream *stream;
    struct sf_cache_work work;
    struct sf_error *err;
    int rc; /* once it is an error, later steps are left out */
};

#define TRY(run, call) ((run)->rc = (run)->rc < 0 ? (run)->rc : (call))
#define STEP(run, name, count, ...)                                                                \
    TRY(run, name((run)->device, (run)->stream, &(struct name){ (run)->work, __VA_ARGS__ }, count, \
                  (run)->err))

static struct run start(struct sf_cache *cache, const struct sf_cache_call *call,
                        struct sf_error *err)
{
    return (
        struct run){ cache, cache->device, call->stream, sf_cache_work_for(cache, call), err, 0 };
}

static uint64_t most_keys(const struct run *run)
{
    return run->work.keys.count.most;
}

/* A row for each key, among the call's, the cache's, and those at `others`. */
static struct sf_moves moves_of(const struct run *run, const void *others)
{
    return (struct sf_moves){ run->work.keys.count, run->work.tables.row_bytes,
                              (uintptr_t)run->work.rows | (uintptr_t)others };
}

static void rank(struct run *run, struct sf_ranking ranking)
{
    TRY(run, sf_rank(run->device, run->stream, ranking, run->work.array_scratch, run->err));
}

static void choose_leaders(struct run *run)
{
    struct sf_contest *contest = &run->work.contest;
    contest->is_reversed = run->work.is_writing; /* the last row that is written stays */
    TRY(run, sf_array_fill(run->device, run->stream, contest->cells, 0xff,
                           contest->cell_count * sizeof *contest->cells, run->err));
    STEP(run, sf_enter_contest, most_keys(run));
    STEP(run, sf_close_contest, most_keys(run));
}

static void reach(struct run *run, uint64_t **pinned)
{
    if (*pinned)
        TRY(run, sf_reach(run->device, *pinned, (void **)pinned, run->err));
}

static void report_misses(struct run *run, struct sf_cache_misses misses)
{
    if (misses.are_pinned) {
        reach(run, &misses.count);
        reach(run, &misses.keys);
        reach(run, &misses.positions);
    }
    STEP(run, sf_report_misses, misses.keys ? sf_max(most_keys(run), 1) : 1, misses);
    if (misses.listed)
        TRY(run, sf_event_record(run->device, misses.listed, run->stream, run->err));
}

/* All counts are halved at once, or they could not be compared. The bound stands for the count. */
static void age(struct run *run)
{
    uint64_t half_life = (uint64_t)SF_HALF_LIFE_PER_ROW * run->work.tables.capacity;
    if (run->cache->age >= half_life) {
        STEP(run, sf_age_uses, run->work.tables.use_words);
        run->cache->age = 0;
    }
    run->cache->age += sf_min(most_keys(run), sf_divide_up(half_life, SF_LEAST_HALF_LIFE));
}

/* The misses are listed before the hits are copied, so that fetching them can start early. */
static void look_up(struct run *run, bool merges_repeats, const struct sf_cache_misses *misses)
{
    const struct sf_cache_work *work = &run->work;
    age(run);
    STEP(run, sf_find_keys, most_keys(run));
    if (merges_repeats)
        choose_leaders(run);
    rank(run, work->ranking);
    report_misses(run, *misses);
    const struct sf_row_table held = { .rows = work->tables.rows,
                                       .count = work->tables.capacity,
                                       .row_bytes = work->tables.row_bytes };
    const struct sf_keys slots = { work->slots, true, work->keys.count };
    TRY(run, sf_gather_rows(run->device, run->stream, &held, &slots, work->rows, run->err));
}

/* `fetched` is where the rows came from, if they were fetched. */
static void admit(struct run *run, const void *fetched)
{
    rank(run, run->work.ranking);
    STEP(run, sf_admit_rows, moves_of(run, run->work.origins ? fetched : NULL));
    STEP(run, sf_move_hand, 1);
}

/* Host memory is read faster in order, since each page's address must be translated. */
static void sort_misses(struct run *run, const struct sf_row_table *table)
{
    STEP(run, sf_place_misses, most_keys(run), table->count / SF_TABLE_PARTS + 1);
    TRY(run, sf_array_sort(run->device, run->stream, &run->work.sorting, run->work.array_scratch,
                           run->err));
}

static void fetch(struct run *run, struct sf_row_table table, bool is_by_rank)
{
    TRY(run, sf_reach_table(run->device, &table, run->err));
    STEP(run, sf_fetch_misses, moves_of(run, table.rows), table, is_by_rank);
    STEP(run, sf_follow_leaders, moves_of(run, NULL));
}

int sf_cache_query(struct sf_cache *cache, const struct sf_cache_call *call,
                   const struct sf_cache_misses *misses, struct sf_error *err)
{
    struct run run = start(cache, call, err);
    look_up(&run, false, misses);
    return run.rc;
}

int sf_cache_replace(struct sf_cache *cache, const struct sf_cache_call *call, struct sf_error *err)
{
    struct run own = start(cache, call, err), *run = &own;
    run->work.is_writing = true;
    STEP(run, sf_find_keys, most_keys(run));
    choose_leaders(run);
    STEP(run, sf_overwrite_rows, moves_of(run, NULL));
    STEP(run, sf_find_openings, run->work.openings.count.most);
    STEP(run, sf_release_written, most_keys(run));
    rank(run, run->work.openings);
    STEP(run, sf_list_openings, run->work.openings.count.most);
    admit(run, NULL);
    return run->rc;
}

int sf_cache_read(struct sf_cache *cache, const struct sf_cache_call *call,
                  const struct sf_row_table *table, struct sf_error *err)
{
    struct run run = start(cache, call, err);
    look_up(&run, true, &(struct sf_cache_misses){ 0 });
    sort_misses(&run, table);
    fetch(&run, *table, false);
    admit(&run, table->rows);
    return run.rc;
}

int sf_cache_begin_read(struct sf_cache *cache, const struct sf_cache_call *call,
                        const struct sf_cache_misses *misses, struct sf_error *err)
{
    struct run run = start(cache, call, err);
    look_up(&run, true, misses);
    return run.rc;
}

int sf_cache_finish_read(struct sf_cache *cache, const struct sf_cache_call *call,
                         const struct sf_row_table *fetched, struct sf_error *err)
{
    struct run run = start(cache, call, err);
    fetch(&run, *fetched, true);
    admit(&run, fetched->rows);
    return run.rc;
}

int sf_cache_finish_outdated_read(struct sf_cache *cache, const struct sf_cache_call *call,
                                  const struct sf_row_table *fetched, struct sf_error *err)
{
    struct run run = start(cache, call, err);
    fetch(&run, *fetched, true);
    return run.rc;
}
