/* The steps of node_slots.h, for each batch's room for nodes. */
#ifndef SF_KERNELS_GRAPH_NODE_SLOT_STEPS_H
#define SF_KERNELS_GRAPH_NODE_SLOT_STEPS_H

#include "kernels/arrays/each.h"
#include "kernels/graph/node_slots.h"

/* NULL past the end of a list. */
SF_SHARED const uint64_t *sf_slot_starts_of(const struct sf_slots_job *job, const uint64_t *starts,
                                            uint64_t i)
{
    return i % job->room < job->listings[i / job->room].count
               ? starts + (uint64_t)job->nodes[i] * job->slots
               : NULL;
}

struct sf_count_features {
    struct sf_slots_job job;
    const uint64_t *starts;
};

SF_SHARED void sf_count_features_at(const struct sf_count_features *step, uint64_t i)
{
    const struct sf_slots_job *job = &step->job;
    const uint64_t *starts = sf_slot_starts_of(job, step->starts, i);
    uint64_t *counts = job->values_before + i / job->room * job->slots * job->room + i % job->room;
    for (uint64_t slot = 0; slot < job->slots; slot++)
        counts[slot * job->room] = starts ? starts[slot + 1] - starts[slot] : 0;
    if (i == 0)
        job->values_before[(uint64_t)job->batch_count * job->slots * job->room] = 0;
}
SF_EACH_DECLARE(sf_count_features)

/* Once `values_before` has been summed. */
struct sf_place_features {
    struct sf_slots_job job;
    const uint64_t *starts;
    const uint64_t *values;
};

SF_SHARED void sf_place_features_at(const struct sf_place_features *step, uint64_t i)
{
    const struct sf_slots_job *job = &step->job;
    const struct sf_listing list = job->listings[i / job->room];
    uint64_t room = job->room;
    uint64_t number = i % room;
    const uint64_t *before = job->values_before + i / room * job->slots * room;
    int32_t *offsets = (int32_t *)(list.place + job->place.offsets_at);
    int32_t *slot_offsets = (int32_t *)(list.place + job->place.slot_offsets_at);
    for (uint64_t slot = 0; number == 0 && slot <= job->slots; slot++) {
        list.totals[slot] = before[slot * room] - before[0];
        *(slot < job->slots ? &slot_offsets[slot * (list.count + 1)] : offsets) = 0;
    }
    const uint64_t *starts = sf_slot_starts_of(job, step->starts, i);
    if (!starts || before[job->slots * room] - before[0] > job->place.most_values)
        return;
    for (uint64_t slot = 0; slot < job->slots; slot++) {
        uint64_t at = before[slot * room + number] - before[0];
        for (uint64_t value = starts[slot]; value < starts[slot + 1]; value++)
            ((uint64_t *)(list.place + job->place.values_at))[at++] = step->values[value];
        offsets[slot * list.count + number + 1] = (int32_t)at;
        slot_offsets[slot * (list.count + 1) + number + 1] =
            (int32_t)(at + before[0] - before[slot * room]);
    }
}
SF_EACH_DECLARE(sf_place_features)

#endif
