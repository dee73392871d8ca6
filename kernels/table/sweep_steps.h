/* Steps that visit every cell of a tier's index. */
#ifndef SF_KERNELS_TABLE_SWEEP_STEPS_H
#define SF_KERNELS_TABLE_SWEEP_STEPS_H

#include "kernels/arrays/atomics.h"
#include "kernels/arrays/each.h"
#include "kernels/parse/bytes.h"
#include "kernels/table/view.h"

SF_SHARED uint64_t sf_cells_of(const struct sf_tier_view *tier)
{
    return (uint64_t)tier->index.count * SF_BUCKET_KEYS;
}

SF_SHARED uint32_t *sf_entry_of_cell(const struct sf_tier_view *tier, uint64_t cell)
{
    return &tier->index.buckets[cell / SF_BUCKET_KEYS].entries[cell % SF_BUCKET_KEYS];
}

/* SF_NO_SLOT if it is empty. */
SF_SHARED uint32_t sf_reference_in_cell(const struct sf_tier_view *tier, uint64_t cell)
{
    return sf_atomic_load32(sf_entry_of_cell(tier, cell)) - 1;
}

SF_SHARED uint64_t sf_salted_key_in_cell(const struct sf_tier_view *tier, uint64_t cell)
{
    return tier->index.buckets[cell / SF_BUCKET_KEYS].keys[cell % SF_BUCKET_KEYS];
}

SF_SHARED struct sf_row_head *sf_head_in_cell(const struct sf_tier_view *tier, uint64_t cell)
{
    uint32_t reference = cell < sf_cells_of(tier) ? sf_reference_in_cell(tier, cell) : SF_NO_SLOT;
    return reference == SF_NO_SLOT ? NULL : sf_row_at(tier, reference).head;
}

SF_SHARED struct sf_row_head *sf_visit_cell(const struct sf_tier_view *tier, uint64_t cell)
{
    if (SF_LOOKS_AHEAD)
        sf_fetch_early(sf_head_in_cell(tier, cell + SF_AHEAD));
    return sf_head_in_cell(tier, cell);
}

struct sf_row_filter {
    bool is_on;
    double least_score, least_delta_score;
    uint32_t most_unseen_days;
};

SF_SHARED bool sf_passes(const struct sf_row_filter *filter, const struct sf_table_rules *rules,
                         const struct sf_row_head *head)
{
    return !filter->is_on || (sf_score_of(rules, head->show, head->click) >= filter->least_score &&
                              head->delta_score >= filter->least_delta_score &&
                              head->unseen_days <= filter->most_unseen_days);
}

enum sf_change { SF_SHRINK, SF_END_DAY, SF_RESET_DELTA_SCORE, SF_END_PASS };

struct sf_change_rows {
    struct sf_table_rules rules;
    struct sf_tier_view tier;
    enum sf_change change;
    struct sf_row_filter filter; /* of the rows to keep, or to reset */
    double decay;
};

SF_SHARED void sf_shrink_row(const struct sf_change_rows *step, uint64_t cell,
                             struct sf_row_head *head)
{
    const struct sf_tier_view *tier = &step->tier;
    head->show = (float)(head->show * step->decay);
    head->click = (float)(head->click * step->decay);
    if (sf_passes(&step->filter, &step->rules, head))
        return;
    uint32_t reference = sf_reference_in_cell(tier, cell);
    sf_index_remove(tier->index, sf_salted_key_in_cell(tier, cell), reference);
    sf_take_ticket(&tier->counts[sf_page_of(tier, reference).pool].freed);
}

SF_SHARED void sf_change_rows_at(const struct sf_change_rows *step, uint64_t cell)
{
    struct sf_row_head *head = sf_visit_cell(&step->tier, cell);
    if (!head)
        return;
    if (step->change == SF_SHRINK)
        sf_shrink_row(step, cell, head);
    else if (step->change == SF_END_DAY)
        head->unseen_days += head->unseen_days < UINT16_MAX;
    else if (step->change == SF_END_PASS)
        head->use &= SF_CLOCK_BITS;
    else if (sf_passes(&step->filter, &step->rules, head))
        head->delta_score = 0;
}

/* A row's age, with ties broken by its key. 0 for one that must stay on the device. */
SF_SHARED uint32_t sf_staleness_of(const struct sf_row_head *head, uint64_t key, uint32_t clock)
{
    uint32_t age = (clock - head->use) & SF_CLOCK_BITS;
    return age == 0 || head->use & SF_IN_PASS ? 0 : age * 65536 + (uint16_t)sf_scramble(key);
}

/* Gives each cell from `first` on its key and its pool, or SF_NO_POOL if its row is not picked. */
struct sf_pick_cells {
    struct sf_table_view table;
    uint32_t tier;
    uint64_t first;
    struct sf_row_filter filter;
    bool judges_staleness;
    uint32_t least_staleness;
    uint64_t *keys;
    uint8_t *pools;
    uint32_t *staleness;
};

SF_SHARED void sf_pick_cells_at(const struct sf_pick_cells *step, uint64_t i)
{
    const struct sf_tier_view *tier = &step->table.tiers[step->tier];
    uint64_t cell = step->first + i;
    uint64_t key = step->keys[i] = sf_salted_key_in_cell(tier, cell) ^ tier->salt;
    uint32_t reference = sf_reference_in_cell(tier, cell), staleness = 0;
    bool is_picked = reference != SF_NO_SLOT;
    if (step->filter.is_on || step->judges_staleness) {
        const struct sf_row_head *head = sf_visit_cell(tier, cell);
        staleness = head ? sf_staleness_of(head, key, step->table.clock) : 0;
        is_picked = head && staleness >= step->least_staleness &&
                    sf_passes(&step->filter, &step->table.rules, head);
    }
    step->pools[i] = is_picked ? sf_page_of(tier, reference).pool : (uint32_t)SF_NO_POOL;
    step->staleness[i] = staleness;
}

struct sf_copy_index {
    struct sf_tier_view from;
    struct sf_slot_index to;
};

SF_SHARED void sf_copy_index_at(const struct sf_copy_index *step, uint64_t cell)
{
    uint32_t reference = sf_reference_in_cell(&step->from, cell);
    if (reference != SF_NO_SLOT)
        sf_index_add(step->to, sf_salted_key_in_cell(&step->from, cell), reference);
}

/* Compacting moves each pool's rows whose numbers are not below its count into the holes there. */
struct sf_compaction {
    struct sf_tier_view tier;
    enum sf_optimizer optimizer;
    uint32_t pool_count;
    uint32_t rows[SF_MOST_POOLS];
    uint32_t first_words[SF_MOST_POOLS]; /* of `vacant` */
    uint32_t first_holes[SF_MOST_POOLS];
    uint64_t *vacant; /* a bit for each number; all set at first */
    uint32_t *holes;
    uint32_t *listed, *filled; /* for each pool; 0 at first */
};

struct sf_mark_rows {
    struct sf_compaction job;
};

SF_SHARED void sf_mark_rows_at(const struct sf_mark_rows *step, uint64_t cell)
{
    const struct sf_compaction *job = &step->job;
    uint32_t reference = sf_reference_in_cell(&job->tier, cell);
    if (reference == SF_NO_SLOT)
        return;
    struct sf_page page = sf_page_of(&job->tier, reference);
    uint32_t number = page.first + reference % SF_PAGE_ROWS;
    if (number < job->rows[page.pool])
        sf_atomic_clear_bits(&job->vacant[job->first_words[page.pool] + number / 64],
                             1ULL << number % 64);
}

struct sf_list_holes {
    struct sf_compaction job;
};

SF_SHARED void sf_list_holes_at(const struct sf_list_holes *step, uint64_t word)
{
    const struct sf_compaction *job = &step->job;
    uint32_t pool = sf_find_run(job->first_words, job->pool_count, (uint32_t)word);
    uint32_t first = ((uint32_t)word - job->first_words[pool]) * 64, left = job->rows[pool] - first;
    uint64_t bits = job->vacant[word] & (left < 64 ? (1ULL << left) - 1 : UINT64_MAX);
    if (!bits)
        return;
    uint32_t *holes = job->holes + job->first_holes[pool] +
                      sf_atomic_add32(&job->listed[pool], sf_count_bits(bits));
    for (; bits; bits &= bits - 1)
        *holes++ = first + sf_lowest_bit(bits);
}

struct sf_fill_holes {
    struct sf_compaction job;
};

SF_SHARED void sf_fill_holes_at(const struct sf_fill_holes *step, uint64_t cell)
{
    const struct sf_compaction *job = &step->job;
    uint32_t reference = sf_reference_in_cell(&job->tier, cell);
    if (reference == SF_NO_SLOT)
        return;
    struct sf_page page = sf_page_of(&job->tier, reference);
    if (page.first + reference % SF_PAGE_ROWS < job->rows[page.pool])
        return;
    uint32_t hole =
        job->holes[job->first_holes[page.pool] + sf_take_ticket(&job->filled[page.pool])];
    uint32_t moved = sf_reference_of(&job->tier, page.pool, hole);
    sf_copy_row(sf_row_at(&job->tier, moved), sf_row_at(&job->tier, reference), job->optimizer);
    *sf_entry_of_cell(&job->tier, cell) = moved + 1;
}

#define SF_SWEEP_STEPS(each)                                                                       \
    each(sf_change_rows) each(sf_pick_cells) each(sf_copy_index) each(sf_mark_rows)                \
        each(sf_list_holes) each(sf_fill_holes)
SF_SWEEP_STEPS(SF_EACH_DECLARE)

#endif
