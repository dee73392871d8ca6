/* From places in an epoch to the seeds of a sampling job. */
#ifndef SF_KERNELS_SAMPLE_SEEDS_H
#define SF_KERNELS_SAMPLE_SEEDS_H

#include "kernels/arrays/each.h"
#include "kernels/sample/picks.h"
#include "kernels/sample/sample.h"
#include "kernels/sample/view.h"

struct sf_seed_rules {
    struct sf_seed_list list;
    /* The rest is for links. */
    const float *labels;      /* by place in the list; NULL if all are 1 */
    struct sf_topology graph; /* whose edges are no negatives */
    struct sf_rows_of_type rows;
    uint32_t negatives; /* for each link */
};

SF_SHARED uint64_t sf_seeds_per_row(const struct sf_seed_rules *rules)
{
    return rules->list.has_links ? 2 * (1 + (uint64_t)rules->negatives) : 1;
}

/* For each row, and each of its negatives: a batch's rows come first, then their negatives. */
struct sf_choose_seeds {
    struct sf_seed_rules rules;
    struct sf_permutation order; /* from positions to the list; zeroed, they are the same */
    uint64_t negatives_key;
    uint32_t batch_size;
    uint32_t *seeds; /* filled with SF_NO_NODE */
    uint64_t input_ids_at;
    uint64_t labels_at;
    /* In pinned memory: */
    const uint32_t *positions;
    const struct sf_sample_batch *batches;
};

SF_SHARED uint32_t sf_draw_non_neighbor(const struct sf_choose_seeds *step, uint32_t source,
                                        uint32_t place, uint32_t number)
{
    enum { MOST_TRIES = 256 };
    const struct sf_seed_rules *rules = &step->rules;
    struct sf_node_type type = rules->rows.target_type;
    for (uint32_t tries = 1;; tries++) {
        uint64_t word = sf_wide_word(
            sf_draw(step->negatives_key, SF_DRAW_NEGATIVE, place, number * MOST_TRIES + tries));
        uint32_t node = type.first_node + (uint32_t)sf_share_of(word, type.node_count);
        uint32_t row = sf_first_row_of(type, node) + rules->rows.rank;
        if (tries == MOST_TRIES ||
            (node != source && !sf_edges_from(&rules->graph, row, source).count))
            return node;
    }
}

SF_SHARED void sf_choose_seeds_at(const struct sf_choose_seeds *step, uint64_t i)
{
    const struct sf_seed_rules *rules = &step->rules;
    uint32_t row = (uint32_t)(i / (1 + rules->negatives));
    uint32_t number = (uint32_t)(i % (1 + rules->negatives));
    uint32_t position = step->positions[row];
    uint32_t place = sf_place_in_list(
        &rules->list, step->order.count ? sf_permute(&step->order, position) : position);
    const struct sf_sample_batch batch = step->batches[row / step->batch_size];
    uint32_t *seeds =
        step->seeds + row / step->batch_size * sf_seeds_per_row(rules) * step->batch_size;
    row %= step->batch_size;
    uint32_t at = number ? batch.links + row * rules->negatives + number - 1 : row;
    seeds[at] = sf_listed_end(&rules->list, place, false);
    if (number == 0)
        ((uint64_t *)(batch.place + step->input_ids_at))[row] = place;
    if (!rules->list.has_links)
        return;
    seeds[batch.link_span + at] = number ? sf_draw_non_neighbor(step, seeds[at], place, number)
                                         : sf_listed_end(&rules->list, place, true);
    ((float *)(batch.place + step->labels_at))[at] = number          ? 0
                                                     : rules->labels ? rules->labels[place]
                                                                     : 1;
}
SF_EACH_DECLARE(sf_choose_seeds)

#endif
