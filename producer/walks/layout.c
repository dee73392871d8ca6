#include "producer/walks/layout.h"

#include "producer/graph/catalogue.h"

enum tensor {
    ITEMS = SF_SLOT_TENSORS,
    WALK_OFFSETS,
    NEGATIVES,
    LABELS,
    SHOWS,
    CLICKS,
    TENSOR_COUNT
};

static struct sf_field matrix(enum tensor tensor, uint32_t width)
{
    return (struct sf_field){
        .flags = SF_FIELD_EXTRA, .dtype = SF_INT64, .tensor = tensor, .width = width
    };
}

static void add_own_fields(const struct sf_walk_contents *contents, uint64_t cardinality,
                           struct sf_catalogue *catalogue)
{
    static const char *const outputs[] = { "pairs", "walks", "nodes" };
    uint32_t width = sf_nodes_per_item(contents);
    struct sf_field nodes = matrix(ITEMS, width);
    nodes.flags |= SF_FIELD_NODES;
    nodes.cardinality = cardinality;
    struct sf_field *items = sf_catalogue_add_field(catalogue, outputs[contents->output], nodes);
    if (contents->output == SF_OUTPUT_WALKS) {
        items->flags |= SF_FIELD_RAGGED;
        items->offsets_tensor = WALK_OFFSETS;
    }
    nodes.tensor = NEGATIVES;
    nodes.width = contents->negatives;
    if (contents->negatives)
        sf_catalogue_add_field(catalogue, "negatives", nodes);
    if (contents->has_labels)
        sf_catalogue_add_field(catalogue, "pair_label", matrix(LABELS, 1))->flags = SF_FIELD_LABEL;
    if (contents->has_show_clk) {
        sf_catalogue_add_field(catalogue, "show", matrix(SHOWS, width));
        sf_catalogue_add_field(catalogue, "clk", matrix(CLICKS, width));
    }
}

int sf_walk_catalogue(const struct sf_walk_contents *contents, const struct sf_graph *graph,
                      struct sf_catalogue *out, struct sf_error *err)
{
    int rc = sf_catalogue_start(out, NULL, true, TENSOR_COUNT + contents->feature_slots, err);
    if (rc < 0)
        return rc;
    while (out->tensor_count < TENSOR_COUNT)
        sf_catalogue_add_tensor(out, ".");
    out->range_count = 1;
    add_own_fields(contents, contents->has_original_ids ? 0 : graph->topology.node_count, out);
    return sf_catalogue_add_node_slots(out, graph, contents->feature_slots, err);
}

void sf_walk_describe_batch(const struct sf_catalogue *catalogue, const struct sf_walk_job *job,
                            uint32_t batch, uint64_t place_at, struct sf_entry *entry)
{
    const struct sf_walk_contents *contents = &job->contents;
    const struct sf_walk_place *place = &job->place;
    const uint64_t *totals = job->totals + (size_t)batch * sf_totals_per_batch(contents);
    uint64_t walks = sf_walks_in_batch(job, batch);
    uint64_t items = totals[0];
    uint64_t width = sf_nodes_per_item(contents);
    bool has_walks = contents->output == SF_OUTPUT_WALKS;
    const struct sf_tensor_entry tensors[TENSOR_COUNT] = {
        [ITEMS] = { SF_INT64, 2, { items, width }, 0 },
        [WALK_OFFSETS] = { SF_INT32, 1, { has_walks ? walks + 1 : 0, 1 }, place->walk_offsets_at },
        [NEGATIVES] = { SF_INT64, 2, { items, contents->negatives }, place->negatives_at },
        [LABELS] = { SF_INT64, 2, { items, contents->has_labels }, place->labels_at },
        [SHOWS] = { SF_INT64, 2, { items, width * contents->has_show_clk }, place->shows_at },
        [CLICKS] = { SF_INT64, 2, { items, width * contents->has_show_clk }, place->clicks_at },
    };
    for (uint32_t i = ITEMS; i < TENSOR_COUNT; i++) {
        entry->tensors[i] = tensors[i];
        entry->tensors[i].offset += place_at;
    }
    const struct sf_written_slots slots = { contents->feature_slots,
                                            sf_listed_nodes(contents, items), totals + 1,
                                            place->slots, place_at };
    sf_describe_node_slots(catalogue, &slots, entry);
    sf_entry_ranges(entry, catalogue->tensor_count)[catalogue->range_count - 1] =
        (struct sf_range){ 0, (uint32_t)items };
    entry->batch.rows = walks;
}
