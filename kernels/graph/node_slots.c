#include "kernels/graph/node_slots.h"

#include "kernels/arrays/arrays.h"
#include "kernels/arrays/layout.h"
#include "kernels/graph/node_slot_steps.h"

SF_EACH_DEFINE(sf_count_features)
SF_EACH_DEFINE(sf_place_features)

struct sf_slots_place sf_slots_place_for(uint32_t slots, uint64_t most_nodes, uint64_t most_values,
                                         uint64_t *used)
{
    struct sf_slots_place place = { .most_values = most_values };
    place.offsets_at = sf_set_aside(used, sizeof(int32_t) * (slots * most_nodes + 1));
    place.slot_offsets_at = sf_set_aside(used, sizeof(int32_t) * (most_nodes + 1) * slots);
    place.values_at = sf_set_aside(used, sizeof(uint64_t) * most_values);
    return place;
}

void sf_slots_job_lay_out(const struct sf_device *device, struct sf_slots_job *job, void *memory,
                          uint64_t *used)
{
    uint64_t nodes = (uint64_t)job->batch_count * job->room;
    uint64_t sums = nodes * job->slots + 1;
    job->listings = sf_carve(memory, used, job->batch_count * sizeof *job->listings);
    job->nodes = sf_carve(memory, used, nodes * sizeof *job->nodes);
    job->values_before = sf_carve(memory, used, sums * sizeof *job->values_before);
    job->sum_scratch = sf_carve(memory, used, sf_array_sum_scratch_bytes(device, sums));
}

int sf_write_node_slots(struct sf_device *device, struct sf_stream *stream,
                        const struct sf_topology *graph, const struct sf_slots_job *job,
                        struct sf_error *err)
{
    if (job->slots == 0)
        return 0;
    uint64_t nodes = (uint64_t)job->batch_count * job->room;
    const struct sf_count_features counting = { *job, graph->feature_starts };
    const struct sf_place_features placing = { *job, graph->feature_starts, graph->feature_values };
    int rc = sf_count_features(device, stream, &counting, nodes, err);
    if (rc == 0)
        rc = sf_array_sum(device, stream, job->values_before, nodes * job->slots + 1,
                          job->sum_scratch, err);
    return rc < 0 ? rc : sf_place_features(device, stream, &placing, nodes, err);
}
