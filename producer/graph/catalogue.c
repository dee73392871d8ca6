#include "producer/graph/catalogue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum tensor { DENSE, INTS, VALUES, OFFSETS, WEIGHTS, SLOT_OFFSETS };

static const char *const names[SF_SLOT_TENSORS] = { "dense",   "ints",    "values",
                                                    "offsets", "weights", "." };

void sf_catalogue_add_tensor(struct sf_catalogue *catalogue, const char *name)
{
    snprintf((char *)catalogue->tensors[catalogue->tensor_count++].name, SF_NAME_BYTES, "%s", name);
}

struct sf_field *sf_catalogue_add_field(struct sf_catalogue *catalogue, const char *name,
                                        struct sf_field field)
{
    struct sf_field *own = (struct sf_field *)&catalogue->fields[catalogue->field_count++];
    *own = field;
    snprintf(own->name, sizeof own->name, "%s", name);
    return own;
}

int sf_catalogue_start(struct sf_catalogue *catalogue, const struct sf_catalogue *base,
                       bool has_slot_tensors, size_t room, struct sf_error *err)
{
    *catalogue = (struct sf_catalogue){
        .tensors = calloc(room + (base ? base->tensor_count : SF_SLOT_TENSORS),
                          sizeof *catalogue->tensors),
        .fields = calloc(room + (base ? base->field_count : 0), sizeof *catalogue->fields),
        .range_count = base ? base->range_count : 0,
    };
    if (!catalogue->tensors || !catalogue->fields)
        return sf_fail_memory(err);
    for (uint32_t i = 0; i < (base ? base->tensor_count : SF_SLOT_TENSORS * has_slot_tensors); i++)
        sf_catalogue_add_tensor(catalogue, base ? base->tensors[i].name : names[i]);
    for (uint32_t i = 0; base && i < base->field_count; i++)
        sf_catalogue_add_field(catalogue, base->fields[i].name, base->fields[i]);
    return 0;
}

int sf_refuse_node_slot(const char *name, struct sf_error *err)
{
    return sf_fail(err, -EINVAL,
                   "the node slot \"%s\" has the name of one of the batch's own tensors; "
                   "rename it, or set `slot_features = no`",
                   name);
}

int sf_catalogue_add_node_slots(struct sf_catalogue *catalogue, const struct sf_graph *graph,
                                uint32_t slots, struct sf_error *err)
{
    struct sf_field *fields = (struct sf_field *)catalogue->fields;
    uint32_t own_count = catalogue->field_count;
    catalogue->range_count += slots;
    for (uint32_t i = 0; i < own_count; i++)
        fields[i].first += fields[i].flags & SF_FIELD_RAGGED ? slots : 0;
    for (uint32_t slot = 0; slot < slots; slot++) {
        const char *name = graph->feature_slot_names[slot];
        for (uint32_t i = 0; i < own_count; i++)
            if (strcmp(fields[i].name, name) == 0)
                return sf_refuse_node_slot(name, err);
        sf_catalogue_add_field(catalogue, name,
                               (struct sf_field){ .flags = SF_FIELD_RAGGED,
                                                  .dtype = SF_INT64,
                                                  .tensor = VALUES,
                                                  .first = slot,
                                                  .offsets_tensor = SLOT_OFFSETS });
    }
    return 0;
}

void sf_describe_node_slots(const struct sf_catalogue *catalogue,
                            const struct sf_written_slots *written, struct sf_entry *entry)
{
    const uint64_t *totals = written->totals;
    const struct sf_slots_place *place = &written->place;
    uint64_t slots = written->slots;
    uint64_t nodes = written->nodes;
    const struct sf_tensor_entry tensors[SF_SLOT_TENSORS] = {
        [DENSE] = { SF_FLOAT32, 2, { nodes, 0 }, 0 },
        [INTS] = { SF_INT64, 2, { nodes, 0 }, 0 },
        [VALUES] = { SF_INT64, 1, { slots ? totals[slots] : 0, 1 }, place->values_at },
        [OFFSETS] = { SF_INT32, 1, { slots * nodes + 1, 1 }, place->offsets_at },
        [WEIGHTS] = { SF_FLOAT32, 1, { 0, 1 }, 0 },
        [SLOT_OFFSETS] = { SF_INT32, 2, { slots, nodes + 1 }, place->slot_offsets_at },
    };
    for (uint32_t i = 0; i < SF_SLOT_TENSORS; i++) {
        entry->tensors[i] = tensors[i];
        entry->tensors[i].offset += written->place_at;
    }
    struct sf_range *ranges = sf_entry_ranges(entry, catalogue->tensor_count);
    for (uint32_t slot = 0; slot < slots; slot++)
        ranges[slot] = (struct sf_range){ (uint32_t)totals[slot],
                                          (uint32_t)(totals[slot + 1] - totals[slot]) };
}
