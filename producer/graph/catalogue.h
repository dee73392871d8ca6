/* What the catalogues of graph pipelines have in common: the tensors of slots, for node slots. */
#ifndef SF_PRODUCER_GRAPH_CATALOGUE_H
#define SF_PRODUCER_GRAPH_CATALOGUE_H

#include "kernels/graph/node_slots.h"
#include "producer/graph/graph.h"
#include "shm/catalogue.h"
#include "shm/ring.h"

/* They come first, where a catalogue has them. All but those of the node slots are empty. */
enum { SF_SLOT_TENSORS = 6 };

/*
 * A copy of `base` with room for so many more. Without a base it starts with the tensors of slots,
 * if `has_slot_tensors`. The caller frees its tensors and fields, whatever the outcome.
 */
int sf_catalogue_start(struct sf_catalogue *catalogue, const struct sf_catalogue *base,
                       bool has_slot_tensors, size_t room, struct sf_error *err);
void sf_catalogue_add_tensor(struct sf_catalogue *catalogue, const char *name);
struct sf_field *sf_catalogue_add_field(struct sf_catalogue *catalogue, const char *name,
                                        struct sf_field field);

/* The last fields. Their ranges come before any others. `slots` is all of the graph's, or 0. */
int sf_catalogue_add_node_slots(struct sf_catalogue *catalogue, const struct sf_graph *graph,
                                uint32_t slots, struct sf_error *err);

/* Fails, because another field has its name. */
int sf_refuse_node_slot(const char *name, struct sf_error *err);

struct sf_written_slots {
    uint32_t slots;
    uint64_t nodes;
    const uint64_t *totals; /* as in an sf_listing */
    struct sf_slots_place place;
    uint64_t place_at;
};

/* Fills in the tensors of slots, and the ranges of the node slots. */
void sf_describe_node_slots(const struct sf_catalogue *catalogue,
                            const struct sf_written_slots *written, struct sf_entry *entry);

#endif
