#include "producer/neighbors/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/arrays/layout.h"
#include "producer/graph/catalogue.h"

enum kind {
    /* For each edge type: */
    EDGE_ENDS,
    EDGE_IDS,
    EDGE_WEIGHTS,
    HOP_EDGES,
    DEGREES,
    /* For each node type: */
    NODE_IDS,
    HOP_NODES,
    FEATURES,
    LABELS,
    /* For the seeds: */
    SEED_NUMBERS,
    LINK_ENDS,
    LINK_LABELS,
    INPUT_IDS,
    /* For walks, with all nodes as one list: */
    PAIR_PLACES,
    WALK_PLACES,
    NODE_PLACES,
    NEGATIVE_PLACES,
    SHOWS,
    CLICKS,
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {
    "edge_index",
    "e_id",
    "edge_weight",
    "num_sampled_edges",
    "degree",
    "n_id",
    "num_sampled_nodes",
    "x",
    "y",
    "seed_index",
    "edge_label_index",
    "edge_label",
    "input_id",
    "pair_index",
    "walk_index",
    "node_index",
    "negative_index",
    "show",
    "clk",
};

struct sf_sampled_tensor {
    enum kind kind;
    uint32_t type;
};

static const struct sf_node_rows *rows_of(const struct sf_sampler *sampler,
                                          struct sf_sampled_tensor tensor)
{
    return tensor.kind == FEATURES ? sampler->node_rows[SF_NODE_FEATURES][tensor.type]
           : tensor.kind == LABELS ? sampler->node_rows[SF_NODE_LABELS][tensor.type]
                                   : NULL;
}

static enum sf_dtype dtype_of(const struct sf_sampler *sampler, struct sf_sampled_tensor tensor)
{
    const struct sf_node_rows *rows = rows_of(sampler, tensor);
    return rows                                                        ? rows->dtype
           : tensor.kind == EDGE_WEIGHTS || tensor.kind == LINK_LABELS ? SF_FLOAT32
                                                                       : SF_INT64;
}

static bool is_present(const struct sf_sampler *sampler, struct sf_sampled_tensor tensor)
{
    switch (tensor.kind) {
    case EDGE_WEIGHTS:
        return sampler->rules.graph.weights != NULL;
    case FEATURES:
    case LABELS:
        return rows_of(sampler, tensor) != NULL;
    case LINK_ENDS:
    case LINK_LABELS:
        return sampler->seeds.list.has_links;
    case DEGREES:
        return sampler->rules.has_degrees;
    case INPUT_IDS:
        return !sampler->walks;
    case PAIR_PLACES:
        return sampler->walks->output == SF_OUTPUT_PAIRS;
    case WALK_PLACES:
        return sampler->walks->output == SF_OUTPUT_WALKS;
    case NODE_PLACES:
        return sampler->walks->output == SF_OUTPUT_NODES;
    case NEGATIVE_PLACES:
        return sampler->walks->negatives > 0;
    case SHOWS:
    case CLICKS:
        return sampler->rules.has_show_clk;
    default:
        return true;
    }
}

/* 0 unless it always has so many columns. */
static uint32_t width_of(const struct sf_sampler *sampler, struct sf_sampled_tensor tensor)
{
    const struct sf_node_rows *rows = rows_of(sampler, tensor);
    return rows && rows->ndim == 2                         ? rows->width
           : tensor.kind == PAIR_PLACES                    ? 2
           : tensor.kind == NEGATIVE_PLACES                ? sampler->walks->negatives
           : tensor.kind == SHOWS || tensor.kind == CLICKS ? 1
                                                           : 0;
}

static struct sf_field field_of(const struct sf_sampler *sampler, struct sf_sampled_tensor tensor)
{
    const struct sf_node_rows *rows = rows_of(sampler, tensor);
    bool is_label = tensor.kind == LABELS || tensor.kind == LINK_LABELS;
    struct sf_field field = { .flags = SF_FIELD_WHOLE | (is_label ? SF_FIELD_LABEL : 0),
                              .dtype = dtype_of(sampler, tensor),
                              .tensor = sampler->catalogue.tensor_count,
                              .width = width_of(sampler, tensor),
                              .cardinality = rows ? rows->class_count : 0 };
    if (tensor.kind == NODE_IDS) {
        field.flags |= SF_FIELD_NODES;
        /* The end of its own type, from which a trainer can tell where the next one starts. */
        struct sf_node_type type = sampler->graph->node_types[tensor.type];
        field.cardinality = sampler->rules.has_original_ids ? 0 : type.first_node + type.node_count;
    }
    return field;
}

/* `type_name` may be NULL. */
static int add_tensor(struct sf_sampler *sampler, struct sf_sampled_tensor tensor,
                      const char *type_name, struct sf_error *err)
{
    if (!is_present(sampler, tensor))
        return 0;
    struct sf_catalogue *catalogue = &sampler->catalogue;
    struct sf_field field = field_of(sampler, tensor);
    if (snprintf(field.name, sizeof field.name, "%s%s%s", kind_names[tensor.kind],
                 type_name ? "." : "", type_name ? type_name : "") >= SF_NAME_BYTES)
        return sf_fail(err, -EINVAL, "the name %s.%s has over %d bytes; shorten the type's",
                       kind_names[tensor.kind], type_name, SF_NAME_BYTES - 1);
    sampler->tensors[field.tensor - sampler->first_tensor] = tensor;
    sf_catalogue_add_field(catalogue, field.name, field);
    sf_catalogue_add_tensor(catalogue, field.name);
    return 0;
}

static int add_kinds(struct sf_sampler *sampler, enum kind first, enum kind last, uint32_t type,
                     const char *type_name, struct sf_error *err)
{
    int rc = 0;
    for (enum kind kind = first; rc == 0 && kind <= last; kind++)
        rc = add_tensor(sampler, (struct sf_sampled_tensor){ kind, type }, type_name, err);
    return rc;
}

int sf_sampler_add_catalogue(struct sf_sampler *sampler, const struct sf_pipeline_config *pipeline,
                             const struct sf_catalogue *walks, struct sf_error *err)
{
    const struct sf_graph *graph = sampler->graph;
    const struct sf_neighbors_config *config = pipeline->neighbors;
    bool is_typed = pipeline->graph->has_types;
    size_t most =
        KIND_COUNT * (size_t)sf_max(graph->topology.node_type_count, graph->edge_type_count);
    uint32_t slots = sampler->rules.feature_slots;
    sampler->tensors = calloc(most, sizeof *sampler->tensors);
    int rc = sampler->tensors
                 ? sf_catalogue_start(&sampler->catalogue, walks, slots > 0, most + slots, err)
                 : sf_fail_memory(err);
    sampler->first_tensor = sampler->catalogue.tensor_count;
    for (uint32_t type = 0; rc == 0 && type < graph->topology.node_type_count; type++)
        rc = add_kinds(sampler, NODE_IDS, LABELS, type,
                       is_typed ? graph->node_type_names[type] : NULL, err);
    for (uint32_t type = 0; rc == 0 && type < graph->edge_type_count; type++)
        rc = add_kinds(sampler, EDGE_ENDS, DEGREES, type,
                       is_typed ? graph->edge_type_names[type] : NULL, err);
    const char *const *names = config->has_links ? graph->edge_type_names : graph->node_type_names;
    const char *name =
        is_typed && config->seed_type != SF_NO_TYPE ? names[config->seed_type] : NULL;
    if (rc == 0)
        rc = add_kinds(sampler, SEED_NUMBERS, walks ? CLICKS : INPUT_IDS, 0, name, err);
    return rc < 0 ? rc : sf_catalogue_add_node_slots(&sampler->catalogue, graph, slots, err);
}

void sf_sample_lay_out(const struct sf_sampler *sampler, struct sf_sampling *sampling,
                       struct sf_sample_place *place, uint64_t *used)
{
    uint64_t inputs = sampler->walks ? 0 : sampling->seed_room / sf_seeds_per_row(&sampler->seeds);
    sf_sampling_lay_out(sampling, used);
    place->input_ids_at = sf_set_aside(used, sizeof(int64_t) * inputs);
    place->edge_labels_at =
        sf_set_aside(used, sizeof(float) * (sampling->link_room ? sampling->seed_room / 2 : 0));
    for (int data = 0; data < SF_NODE_DATA_KINDS; data++)
        for (uint32_t type = 0; type < sampler->rules.graph.node_type_count; type++) {
            const struct sf_node_rows *rows = sampler->node_rows[data][type];
            place->node_rows_at[data][type] =
                sf_set_aside(used, rows ? rows->row_bytes * sampling->node_places[type].room : 0);
        }
}

static struct sf_tensor_entry vector(uint64_t length, uint64_t at)
{
    return (struct sf_tensor_entry){ .ndim = 1, .shape = { length, 1 }, .offset = at };
}

static struct sf_tensor_entry two_rows(uint64_t length, uint64_t at)
{
    return (struct sf_tensor_entry){ .ndim = 2, .shape = { 2, length }, .offset = at };
}

static struct sf_tensor_entry of_edges(const struct sf_sampled_batch *batch,
                                       struct sf_sampled_tensor tensor)
{
    const struct sf_edges_place *place = &batch->sampling->edge_places[tensor.type];
    if (tensor.kind == DEGREES) {
        uint32_t target = batch->sampling->rules->edge_types[tensor.type].target;
        return vector(sf_sampled_nodes(batch->sampling, batch->totals, target), place->degrees_at);
    }
    uint64_t count = sf_sampled_edges(batch->sampling, batch->totals, tensor.type);
    return tensor.kind == EDGE_ENDS   ? two_rows(count, place->ends_at)
           : tensor.kind == HOP_EDGES ? vector(batch->sampling->rules->hops, place->hop_sizes_at)
           : tensor.kind == EDGE_IDS  ? vector(count, place->ids_at)
                                      : vector(count, place->weights_at);
}

static struct sf_tensor_entry of_nodes(const struct sf_sampler *sampler,
                                       const struct sf_sampled_batch *batch,
                                       struct sf_sampled_tensor tensor)
{
    const struct sf_nodes_place *place = &batch->sampling->node_places[tensor.type];
    const struct sf_node_rows *rows = rows_of(sampler, tensor);
    uint64_t count = sf_sampled_nodes(batch->sampling, batch->totals, tensor.type);
    if (!rows)
        return tensor.kind == NODE_IDS ? vector(count, place->ids_at)
                                       : vector(sampler->rules.hops + 1, place->hop_sizes_at);
    enum sf_node_data data = tensor.kind == FEATURES ? SF_NODE_FEATURES : SF_NODE_LABELS;
    return (struct sf_tensor_entry){ .ndim = rows->ndim,
                                     .shape = { count, rows->width },
                                     .offset = batch->place->node_rows_at[data][tensor.type] };
}

static struct sf_tensor_entry of_seeds(const struct sf_sampler *sampler,
                                       const struct sf_sampled_batch *batch, enum kind kind)
{
    uint64_t seeds = sampler->walks ? sf_listed_nodes(sampler->walks, batch->rows)
                                    : batch->rows * sf_seeds_per_row(&sampler->seeds);
    return kind == SEED_NUMBERS  ? vector(seeds, batch->sampling->seeds_at)
           : kind == LINK_ENDS   ? two_rows(seeds / 2, batch->sampling->seeds_at)
           : kind == LINK_LABELS ? vector(seeds / 2, batch->place->edge_labels_at)
                                 : vector(batch->rows, batch->place->input_ids_at);
}

static struct sf_tensor_entry of_joined(const struct sf_sampler *sampler,
                                        const struct sf_sampled_batch *batch,
                                        struct sf_sampled_tensor tensor)
{
    const struct sf_joined_place *place = &batch->sampling->joined;
    uint64_t width = width_of(sampler, tensor);
    if (width == 0)
        return vector(batch->rows, place->seeds_at);
    uint64_t nodes = sf_all_sampled_nodes(batch->sampling, batch->totals);
    uint64_t pair_bytes = 2 * sizeof(int64_t) * batch->rows;
    return (struct sf_tensor_entry){ .ndim = 2,
                                     .shape = { tensor.kind < SHOWS ? batch->rows : nodes, width },
                                     .offset = tensor.kind == PAIR_PLACES ? place->seeds_at
                                               : tensor.kind == NEGATIVE_PLACES
                                                   ? place->seeds_at + pair_bytes
                                               : tensor.kind == SHOWS ? place->shows_at
                                                                      : place->clicks_at };
}

void sf_sample_describe(const struct sf_sampler *sampler, const struct sf_sampled_batch *batch,
                        struct sf_entry *entry)
{
    for (uint32_t i = sampler->first_tensor; i < sampler->catalogue.tensor_count; i++) {
        struct sf_sampled_tensor tensor = sampler->tensors[i - sampler->first_tensor];
        struct sf_tensor_entry *own = &entry->tensors[i];
        *own = tensor.kind < NODE_IDS       ? of_edges(batch, tensor)
               : tensor.kind < SEED_NUMBERS ? of_nodes(sampler, batch, tensor)
               : tensor.kind < PAIR_PLACES  ? of_seeds(sampler, batch, tensor.kind)
                                            : of_joined(sampler, batch, tensor);
        own->dtype = dtype_of(sampler, tensor);
        own->offset += batch->place_at;
    }
    const struct sf_written_slots slots = { sampler->rules.feature_slots,
                                            sf_all_sampled_nodes(batch->sampling, batch->totals),
                                            batch->slot_totals, batch->sampling->joined.slots,
                                            batch->place_at };
    if (slots.slots)
        sf_describe_node_slots(&sampler->catalogue, &slots, entry);
}
