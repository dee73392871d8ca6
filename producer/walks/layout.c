#include "producer/walks/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Those that slots' batches have too are empty here, but for the features' `values` and `offsets`.
 */
enum tensor {
    DENSE,
    INTS,
    VALUES,
    OFFSETS,
    WEIGHTS,
    SLOT_OFFSETS,
    ITEMS,
    WALK_OFFSETS,
    NEGATIVES,
    LABELS,
    SHOWS,
    CLICKS,
    TENSOR_COUNT
};

enum { MOST_OWN_FIELDS = 5 };

static const char *const public_names[] = { "dense", "ints", "values", "offsets", "weights" };

static struct sf_field *add_field(struct sf_catalogue *catalogue, const char *name,
                                  struct sf_field field)
{
    struct sf_field *own = (struct sf_field *)&catalogue->fields[catalogue->field_count++];
    *own = field;
    own->dtype = SF_INT64;
    snprintf(own->name, sizeof own->name, "%s", name);
    return own;
}

static struct sf_field matrix(enum tensor tensor, uint32_t width)
{
    return (struct sf_field){ .flags = SF_FIELD_EXTRA, .tensor = tensor, .width = width };
}

static void add_own_fields(const struct sf_walk_contents *contents, uint64_t cardinality,
                           struct sf_catalogue *catalogue)
{
    static const char *const outputs[] = { "pairs", "walks", "nodes" };
    uint32_t width = sf_nodes_per_item(contents);
    struct sf_field nodes = matrix(ITEMS, width);
    nodes.flags |= SF_FIELD_NODES;
    nodes.cardinality = cardinality;
    struct sf_field *items = add_field(catalogue, outputs[contents->output], nodes);
    if (contents->output == SF_OUTPUT_WALKS) {
        items->flags |= SF_FIELD_RAGGED;
        items->first = contents->feature_slots;
        items->offsets_tensor = WALK_OFFSETS;
    }
    nodes.tensor = NEGATIVES;
    nodes.width = contents->negatives;
    if (contents->negatives)
        add_field(catalogue, "negatives", nodes);
    if (contents->has_labels)
        add_field(catalogue, "pair_label", matrix(LABELS, 1))->flags = SF_FIELD_LABEL;
    if (contents->has_show_clk) {
        add_field(catalogue, "show", matrix(SHOWS, width));
        add_field(catalogue, "clk", matrix(CLICKS, width));
    }
}

int sf_walk_catalogue(const struct sf_walk_contents *contents, const struct sf_graph *graph,
                      struct sf_catalogue *out, struct sf_error *err)
{
    struct sf_tensor_name *tensors = calloc(TENSOR_COUNT, sizeof *tensors);
    *out = (struct sf_catalogue){
        .tensors = tensors,
        .fields = calloc(MOST_OWN_FIELDS + contents->feature_slots, sizeof *out->fields),
        .tensor_count = TENSOR_COUNT,
        .range_count = contents->feature_slots + 1,
    };
    if (!tensors || !out->fields)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < TENSOR_COUNT; i++)
        snprintf(tensors[i].name, SF_NAME_BYTES, "%s",
                 i < SF_COUNT_OF(public_names) ? public_names[i] : ".");
    add_own_fields(contents, contents->has_original_ids ? 0 : graph->topology.node_count, out);

    uint32_t own_count = out->field_count;
    for (uint32_t slot = 0; slot < contents->feature_slots; slot++) {
        const char *name = graph->feature_slot_names[slot];
        for (uint32_t i = 0; i < own_count; i++)
            if (strcmp(out->fields[i].name, name) == 0)
                return sf_fail(
                    err, -EINVAL,
                    "the node slot \"%s\" has the name of one of the batch's own tensors; "
                    "rename it, or set `slot_features = no`",
                    name);
        add_field(out, name,
                  (struct sf_field){ .flags = SF_FIELD_RAGGED,
                                     .tensor = VALUES,
                                     .first = slot,
                                     .offsets_tensor = SLOT_OFFSETS });
    }
    return 0;
}

void sf_walk_describe_batch(const struct sf_walk_job *job, uint32_t batch, uint64_t place_at,
                            struct sf_entry *entry)
{
    const struct sf_walk_contents *contents = &job->contents;
    const struct sf_walk_place *place = &job->place;
    const uint64_t *totals = job->totals + (size_t)batch * sf_totals_per_batch(contents);
    uint64_t slots = contents->feature_slots;
    uint64_t walks = sf_walks_in_batch(job, batch);
    uint64_t items = totals[0];
    uint64_t listed = sf_listed_nodes(contents, items);
    uint64_t width = sf_nodes_per_item(contents);
    bool has_walks = contents->output == SF_OUTPUT_WALKS;
    const struct sf_tensor_entry tensors[TENSOR_COUNT] = {
        [DENSE] = { SF_FLOAT32, 2, { listed, 0 }, 0 },
        [INTS] = { SF_INT64, 2, { listed, 0 }, 0 },
        [VALUES] = { SF_INT64, 1, { slots ? totals[1 + slots] : 0, 1 }, place->values_at },
        [OFFSETS] = { SF_INT32, 1, { slots * listed + 1, 1 }, place->offsets_at },
        [WEIGHTS] = { SF_FLOAT32, 1, { 0, 1 }, 0 },
        [SLOT_OFFSETS] = { SF_INT32, 2, { slots, listed + 1 }, place->slot_offsets_at },
        [ITEMS] = { SF_INT64, 2, { items, width }, 0 },
        [WALK_OFFSETS] = { SF_INT32, 1, { has_walks ? walks + 1 : 0, 1 }, place->walk_offsets_at },
        [NEGATIVES] = { SF_INT64, 2, { items, contents->negatives }, place->negatives_at },
        [LABELS] = { SF_INT64, 2, { items, contents->has_labels }, place->labels_at },
        [SHOWS] = { SF_INT64, 2, { items, width * contents->has_show_clk }, place->shows_at },
        [CLICKS] = { SF_INT64, 2, { items, width * contents->has_show_clk }, place->clicks_at },
    };
    for (uint32_t i = 0; i < TENSOR_COUNT; i++) {
        entry->tensors[i] = tensors[i];
        entry->tensors[i].offset += place_at;
    }
    struct sf_range *ranges = sf_entry_ranges(entry, TENSOR_COUNT);
    for (uint32_t slot = 0; slot < slots; slot++)
        ranges[slot] = (struct sf_range){ (uint32_t)totals[1 + slot],
                                          (uint32_t)(totals[2 + slot] - totals[1 + slot]) };
    ranges[slots] = (struct sf_range){ 0, (uint32_t)items };
    entry->batch.rows = walks;
}
