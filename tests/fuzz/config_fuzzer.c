/* An INI file and, after a line of %%, a file `other` that it may name as a list or a feed_desc. */
#include <string.h>

#include "producer/config/formats.h"
#include "producer/config/graph_config.h"
#include "tests/fuzz/fuzzing.h"

#define DIVIDER "\n%%\n"

/* What config.h promises to the rest of the producer. */
static void check_pipeline(const struct sf_pipeline_config *pipeline)
{
    uint32_t used = 0;
    uint32_t strings = 0;
    uint32_t leading = 0;
    uint32_t last_leading = 0;
    for (const struct sf_slot_config *slot = pipeline->slots;
         slot < pipeline->slots + pipeline->slot_count; slot++) {
        require(*slot->name && strlen(slot->name) < SF_NAME_BYTES);
        require(slot->width == 1 || (slot->width > 1 && sf_slot_is_dense(slot) && !slot->leading));
        require(!sf_slot_is_string(slot) || slot->role == SF_ROLE_EXTRA);
        require(!slot->has_weights || slot->type == SF_SLOT_ID);
        used += slot->type != SF_SLOT_SKIP;
        strings += sf_slot_is_string(slot);
        leading += slot->leading > 0;
        last_leading = slot->leading > last_leading ? slot->leading : last_leading;
    }
    require(used > 0 && strings <= SF_MAX_STRING_SLOTS && pipeline->slot_count <= SF_MAX_SLOTS);
    require(leading == last_leading && (!leading || sf_format_is_keyed(pipeline->format)));
    require(pipeline->pattern_count > 0 && pipeline->batch_size > 0 && pipeline->chunk_size > 0);
    require(pipeline->split_from < pipeline->split_to && pipeline->split_to <= SF_SPLIT_WHOLE);
    require(pipeline->sample_rate > 0 && pipeline->negative_rate > 0);
}

static void check_graph(const struct sf_graph_config *graph)
{
    require(graph->edges.count > 0 && graph->node_type_count > 0);
    require(graph->has_types || graph->node_type_count == 1);
    for (size_t i = 0; i < graph->edges.count; i++)
        require(*graph->edges.entries[i].pattern &&
                graph->edges.entries[i].type < graph->edge_type_count);
    for (size_t i = 0; i < graph->nodes.count; i++)
        require(graph->nodes.entries[i].type == SF_NO_TYPE ||
                graph->nodes.entries[i].type < graph->node_type_count);
    for (uint32_t i = 0; i < graph->node_type_count; i++)
        require(*graph->node_type_names[i] && strlen(graph->node_type_names[i]) < SF_NAME_BYTES);
    for (uint32_t i = 0; i < graph->edge_type_count; i++) {
        const struct sf_edge_type_config *type = &graph->edge_types[i];
        require(type->source < graph->node_type_count && type->target < graph->node_type_count);
        require(graph->is_symmetric ? graph->edge_types[type->reverse].reverse == i &&
                                          graph->edge_types[type->reverse].source == type->target
                                    : type->reverse == SF_NO_TYPE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    /* Without a slash, an input can name no file outside the working directory. */
    if (memchr(input, '/', size))
        return 0;
    const uint8_t *divider = memmem(input, size, DIVIDER, strlen(DIVIDER));
    const uint8_t *other = divider ? divider + strlen(DIVIDER) : input + size;
    write_file("fuzzed.ini", input, divider ? (size_t)(divider - input) : size);
    write_file("other", other, (size_t)(input + size - other));

    struct sf_config config;
    struct sf_error err = { 0 };
    int rc = sf_config_load("fuzzed.ini", &config, &err);
    if (rc < 0) {
        require(err.code == rc && *err.message);
        return 0;
    }
    for (size_t i = 0; i < config.pipeline_count; i++) {
        require((config.pipelines[i].kind == SF_KIND_SLOTS) == !config.pipelines[i].graph);
        if (!config.pipelines[i].graph)
            check_pipeline(&config.pipelines[i]);
    }
    for (size_t i = 0; i < config.graph_count; i++)
        check_graph(&config.graphs[i]);
    sf_config_free(&config);
    return 0;
}
