#include "producer/neighbors/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/arrays/layout.h"

enum kind {
    /* For each edge type: */
    EDGE_ENDS,
    EDGE_IDS,
    EDGE_WEIGHTS,
    HOP_EDGES,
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
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {
    "edge_index", "e_id", "edge_weight", "num_sampled_edges", "n_id",       "num_sampled_nodes",
    "x",          "y",    "seed_index",  "edge_label_index",  "edge_label", "input_id",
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
    default:
        return true;
    }
}

static struct sf_field field_of(const struct sf_sampler *sampler, struct sf_sampled_tensor tensor)
{
    const struct sf_node_rows *rows = rows_of(sampler, tensor);
    bool is_label = tensor.kind == LABELS || tensor.kind == LINK_LABELS;
    struct sf_field field = { .flags = SF_FIELD_WHOLE | (is_label ? SF_FIELD_LABEL : 0),
                              .dtype = dtype_of(sampler, tensor),
                              .tensor = sampler->catalogue.tensor_count,
                              .width = rows && rows->ndim == 2 ? rows->width : 0,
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
    sampler->tensors[field.tensor] = tensor;
    ((struct sf_field *)catalogue->fields)[catalogue->field_count++] = field;
    snprintf((char *)catalogue->tensors[catalogue->tensor_count++].name, SF_NAME_BYTES, "%s",
             field.name);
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
                             struct sf_error *err)
{
    const struct sf_graph *graph = sampler->graph;
    const struct sf_neighbors_config *config = pipeline->neighbors;
    bool is_typed = pipeline->graph->has_types;
    size_t most =
        KIND_COUNT * (size_t)sf_max(graph->topology.node_type_count, graph->edge_type_count);
    sampler->tensors = calloc(most, sizeof *sampler->tensors);
    sampler->catalogue.tensors = calloc(most, sizeof *sampler->catalogue.tensors);
    sampler->catalogue.fields = calloc(most, sizeof *sampler->catalogue.fields);
    if (!sampler->tensors || !sampler->catalogue.tensors || !sampler->catalogue.fields)
        return sf_fail_memory(err);
    int rc = 0;
    for (uint32_t type = 0; rc == 0 && type < graph->topology.node_type_count; type++)
        rc = add_kinds(sampler, NODE_IDS, LABELS, type,
                       is_typed ? graph->node_type_names[type] : NULL, err);
    for (uint32_t type = 0; rc == 0 && type < graph->edge_type_count; type++)
        rc = add_kinds(sampler, EDGE_ENDS, HOP_EDGES, type,
                       is_typed ? graph->edge_type_names[type] : NULL, err);
    const char *const *names = config->has_links ? graph->edge_type_names : graph->node_type_names;
    const char *name =
        is_typed && config->seed_type != SF_NO_TYPE ? names[config->seed_type] : NULL;
    return rc < 0 ? rc : add_kinds(sampler, SEED_NUMBERS, INPUT_IDS, 0, name, err);
}

void sf_sample_lay_out(const struct sf_sampler *sampler, struct sf_sampling *sampling,
                       uint32_t batch_size, struct sf_sample_place *place)
{
    uint64_t *used = &place->bytes;
    *used = 0;
    sf_sampling_lay_out(sampling, used);
    place->input_ids_at = sf_set_aside(used, sizeof(int64_t) * batch_size);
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
    uint64_t seeds = batch->rows * sf_seeds_per_row(&sampler->seeds);
    return kind == SEED_NUMBERS  ? vector(seeds, batch->sampling->seeds_at)
           : kind == LINK_ENDS   ? two_rows(seeds / 2, batch->sampling->seeds_at)
           : kind == LINK_LABELS ? vector(seeds / 2, batch->place->edge_labels_at)
                                 : vector(batch->rows, batch->place->input_ids_at);
}

void sf_sample_describe(const struct sf_sampler *sampler, const struct sf_sampled_batch *batch,
                        struct sf_tensor_entry *tensors)
{
    for (uint32_t i = 0; i < sampler->catalogue.tensor_count; i++) {
        struct sf_sampled_tensor tensor = sampler->tensors[i];
        tensors[i] = tensor.kind < NODE_IDS       ? of_edges(batch, tensor)
                     : tensor.kind < SEED_NUMBERS ? of_nodes(sampler, batch, tensor)
                                                  : of_seeds(sampler, batch, tensor.kind);
        tensors[i].dtype = dtype_of(sampler, tensor);
        tensors[i].offset += batch->place_at;
    }
}
