/* How much room a sampling has for each hop and each tensor. */
#include <math.h>
#include <stdlib.h>

#include "kernels/arrays/layout.h"
#include "kernels/sample/work.h"

enum { FIRST_HOP_ROOM = 1024 };

/* A frontier has at most the nodes that the hop before has edges. Opens the hops that it allows. */
static int size_frontiers(struct sf_sampling *sampling, uint64_t seeds, struct sf_error *err)
{
    const struct sf_sample_rules *rules = sampling->rules;
    uint32_t types = rules->graph.node_type_count;
    uint64_t all = seeds;
    uint32_t *frontier = sampling->frontier_rooms;
    for (uint32_t type = 0; type < types; type++)
        frontier[type] = rules->is_seed_type[type]
                             ? (uint32_t)sf_min(seeds, rules->node_types[type].node_count)
                             : 0;
    for (uint32_t hop = 0; hop < rules->hops; hop++, frontier += types) {
        uint64_t reached[SF_MAX_NODE_TYPES] = { 0 };
        for (uint32_t type = 0; type < rules->edge_type_count; type++) {
            size_t at = (size_t)hop * rules->edge_type_count + type;
            if (!sampling->hop_rooms[at] && rules->fanouts[at] &&
                frontier[rules->edge_types[type].target])
                sampling->hop_rooms[at] = FIRST_HOP_ROOM;
            reached[rules->edge_types[type].source] += sampling->hop_rooms[at];
            all += sampling->hop_rooms[at];
        }
        for (uint32_t type = 0; type < types; type++)
            frontier[types + type] =
                (uint32_t)sf_min(reached[type], rules->node_types[type].node_count);
    }
    return all <= SF_MAX_SAMPLED
               ? 0
               : sf_fail(err, -E2BIG,
                         "a batch holds about 2^30 seeds and edges or more; lower batch_size or "
                         "fanouts");
}

int sf_sampling_init(struct sf_sampling *sampling, const struct sf_sample_rules *rules,
                     uint64_t seed_room, uint32_t link_room, struct sf_error *err)
{
    size_t node_types = rules->graph.node_type_count;
    size_t edge_types = rules->edge_type_count;
    *sampling = (struct sf_sampling){
        .rules = rules,
        .seed_room = (uint32_t)sf_max(seed_room, 1),
        .link_room = link_room,
        .hop_rooms = calloc(rules->hops * edge_types + 1, sizeof(uint32_t)),
        .frontier_rooms = calloc((rules->hops + 1) * node_types, sizeof(uint32_t)),
        .node_places = calloc(node_types, sizeof(struct sf_nodes_place)),
        .edge_places = calloc(edge_types, sizeof(struct sf_edges_place)),
        .node_lists = calloc(node_types, sizeof(struct sf_node_list)),
        .edge_lists = calloc(edge_types, sizeof(struct sf_edge_list)),
    };
    if (!sampling->hop_rooms || !sampling->frontier_rooms || !sampling->node_places ||
        !sampling->edge_places || !sampling->node_lists || !sampling->edge_lists)
        return sf_fail_memory(err);
    return size_frontiers(sampling, sf_max(seed_room, 1), err);
}

int sf_sampling_enlarge_seeds(struct sf_sampling *sampling, uint64_t seed_room,
                              struct sf_error *err)
{
    seed_room = sf_max(seed_room, sampling->seed_room);
    sampling->seed_room = (uint32_t)seed_room;
    return size_frontiers(sampling, seed_room, err);
}

void sf_sampling_free(struct sf_sampling *sampling)
{
    free(sampling->hop_rooms);
    free(sampling->frontier_rooms);
    free(sampling->node_places);
    free(sampling->edge_places);
    free(sampling->node_lists);
    free(sampling->edge_lists);
}

static void lay_out_joined(struct sf_sampling *sampling, uint64_t *used)
{
    const struct sf_sample_rules *rules = sampling->rules;
    struct sf_joined_place *place = &sampling->joined;
    uint64_t nodes = 0;
    for (uint32_t type = 0; type < rules->graph.node_type_count; type++)
        nodes += sampling->node_places[type].room;
    place->room = (uint32_t)sf_max(nodes, 1);
    place->seeds_at = rules->has_seed_places && rules->graph.node_type_count > 1
                          ? sf_set_aside(used, sizeof(int64_t) * sampling->seed_room)
                          : sampling->seeds_at;
    place->shows_at = sf_set_aside(used, rules->has_show_clk ? sizeof(int64_t) * nodes : 0);
    place->clicks_at = sf_set_aside(used, rules->has_show_clk ? sizeof(int64_t) * nodes : 0);
    if (rules->feature_slots)
        place->slots =
            sf_slots_place_for(rules->feature_slots, nodes, place->slots.most_values, used);
}

void sf_sampling_lay_out(struct sf_sampling *sampling, uint64_t *used)
{
    const struct sf_sample_rules *rules = sampling->rules;
    const uint64_t word = sizeof(int64_t);
    sampling->seeds_at = sf_set_aside(used, word * sampling->seed_room);
    for (uint32_t type = 0; type < rules->graph.node_type_count; type++) {
        struct sf_nodes_place *place = &sampling->node_places[type];
        place->ids_at = sf_set_aside(used, word * place->room);
        place->hop_sizes_at = sf_set_aside(used, word * (rules->hops + 1));
    }
    for (uint32_t type = 0; type < rules->edge_type_count; type++) {
        struct sf_edges_place *place = &sampling->edge_places[type];
        place->ends_at = sf_set_aside(used, 2 * word * place->room);
        place->ids_at = sf_set_aside(used, word * place->room);
        place->weights_at =
            sf_set_aside(used, rules->graph.weights ? sizeof(float) * place->room : 0);
        place->hop_sizes_at = sf_set_aside(used, word * rules->hops);
        uint32_t targets = sampling->node_places[rules->edge_types[type].target].room;
        place->degrees_at = sf_set_aside(used, rules->has_degrees ? word * targets : 0);
    }
    lay_out_joined(sampling, used);
}

uint32_t sf_sampling_total_count(const struct sf_sampling *sampling)
{
    return sf_edge_counts_at(sampling->rules, sampling->rules->edge_type_count);
}

static uint64_t sum_of(const uint64_t *totals, uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += totals[i];
    return sum;
}

uint64_t sf_sampled_nodes(const struct sf_sampling *sampling, const uint64_t *totals,
                          uint32_t node_type)
{
    return sum_of(totals + sf_node_counts_at(sampling->rules, node_type),
                  sampling->rules->hops + 1);
}

uint64_t sf_sampled_edges(const struct sf_sampling *sampling, const uint64_t *totals,
                          uint32_t edge_type)
{
    return sum_of(totals + sf_edge_counts_at(sampling->rules, edge_type), sampling->rules->hops);
}

uint64_t sf_all_sampled_nodes(const struct sf_sampling *sampling, const uint64_t *totals)
{
    return sum_of(totals, sf_edge_counts_at(sampling->rules, 0));
}

/* With enough to spare that like batches fit too. Says whether it was too small. */
static bool enlarge(uint32_t *room, uint64_t needed, uint64_t most)
{
    bool is_short = needed > *room;
    uint64_t ample = needed + needed / 8 + 6 * (uint64_t)sqrt((double)needed) + 64;
    *room = is_short ? (uint32_t)sf_min(ample, most) : *room;
    return is_short;
}

int sf_sampling_learn(struct sf_sampling *sampling, const uint64_t *totals, struct sf_error *err)
{
    const struct sf_sample_rules *rules = sampling->rules;
    bool is_short = false;
    for (uint32_t type = 0; type < rules->edge_type_count; type++)
        for (uint32_t hop = 0; hop < rules->hops; hop++)
            is_short |= enlarge(&sampling->hop_rooms[(size_t)hop * rules->edge_type_count + type],
                                totals[sf_edge_counts_at(rules, type) + hop], UINT32_MAX);
    if (is_short) {
        int rc = size_frontiers(sampling, sampling->seed_room, err);
        return rc < 0 ? rc : SF_SAMPLE_NEEDS_DRAWING;
    }
    for (uint32_t type = 0; type < rules->graph.node_type_count; type++)
        is_short |=
            enlarge(&sampling->node_places[type].room, sf_sampled_nodes(sampling, totals, type),
                    rules->node_types[type].node_count);
    for (uint32_t type = 0; type < rules->edge_type_count; type++)
        is_short |= enlarge(&sampling->edge_places[type].room,
                            sf_sampled_edges(sampling, totals, type), UINT32_MAX);
    return is_short ? SF_SAMPLE_NEEDS_PLACE : SF_SAMPLE_FITS;
}

int sf_sampling_learn_values(struct sf_sampling *sampling, uint64_t values, struct sf_error *err)
{
    struct sf_joined_place *place = &sampling->joined;
    if (values > INT32_MAX || (uint64_t)place->room * sampling->rules->feature_slots >= INT32_MAX)
        return sf_fail(err, -E2BIG,
                       "a batch's node slots hold about 2^31 rows or values, or more; lower "
                       "batch_size or fanouts");
    uint32_t room = (uint32_t)place->slots.most_values;
    bool is_short = enlarge(&room, values, INT32_MAX);
    place->slots.most_values = room;
    return is_short ? SF_SAMPLE_NEEDS_PLACE : SF_SAMPLE_FITS;
}
