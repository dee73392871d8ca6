/* What a sampler works out once: its seeds, the edges that it may see, and their masses. */
#ifndef SF_KERNELS_SAMPLE_VIEW_H
#define SF_KERNELS_SAMPLE_VIEW_H

#include "kernels/graph/topology.h"
#include "kernels/graph/work.h"

/* Nodes, or links: a source and then a target. There are fewer than 2^32. */
struct sf_seed_list {
    const uint32_t *nodes;  /* NULL for all from `first_node` on */
    const uint32_t *chosen; /* the places in the list that count; NULL for all */
    uint64_t count;         /* of those */
    uint32_t first_node;
    bool has_links;
};

SF_SHARED uint32_t sf_place_in_list(const struct sf_seed_list *list, uint64_t i)
{
    return list->chosen ? list->chosen[i] : (uint32_t)i;
}

/* A node is both its own ends. */
SF_SHARED uint32_t sf_listed_end(const struct sf_seed_list *list, uint32_t place, bool is_target)
{
    return !list->nodes      ? list->first_node + place
           : list->has_links ? list->nodes[2 * (uint64_t)place + is_target]
                             : list->nodes[place];
}

/* A share of a list's distinct seeds, in parts of `whole`. A link's reverse is the same seed. */
struct sf_split {
    uint64_t seed;
    uint32_t from;
    uint32_t to;
    uint32_t whole;
    bool is_random;
    bool is_inverted; /* it is the rest that is wanted */
};

/* Lists the places of that share, and gives their count. The list has no `chosen` yet. */
uint64_t sf_split_seeds(struct sf_work *work, const struct sf_seed_list *list,
                        const struct sf_split *split, uint32_t *chosen);

/* One edge type's rows in a graph of in-edges. */
struct sf_rows_of_type {
    struct sf_node_type target_type;
    uint32_t rank;
};

/* Some of a graph's edges: a word for each, which is 1 or 0. It is the work's memory. */
uint64_t *sf_mark_edges(struct sf_work *work, const struct sf_topology *graph, bool only_weighty);
void sf_unmark_links(struct sf_work *work, const struct sf_topology *graph,
                     struct sf_rows_of_type rows, const struct sf_seed_list *links, bool is_reverse,
                     uint64_t *marks);

/* These two spend the marks, and give the count of edges. This lists links, by their edge ids. */
uint64_t sf_list_marked(struct sf_work *work, const struct sf_topology *graph,
                        struct sf_rows_of_type rows, uint64_t *marks, uint32_t *links);
uint64_t sf_copy_marked(struct sf_work *work, const struct sf_topology *graph, uint64_t *marks,
                        void *view);

uint64_t sf_view_bytes(const struct sf_topology *graph);
/* The graph that sf_copy_marked() left in `view`. */
struct sf_topology sf_view_of(const struct sf_topology *graph, void *view, uint64_t edge_count);

/*
 * The running sum of whole numbers that are in proportion to the weights within each row, and one
 * more. No weight may be 0.
 */
void sf_weigh_edges(struct sf_work *work, const struct sf_topology *graph, uint64_t *masses);

#endif
