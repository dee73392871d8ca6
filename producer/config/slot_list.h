/* A pipeline's `slots`, and the lists that refer to them by name. */
#ifndef SF_PRODUCER_CONFIG_SLOT_LIST_H
#define SF_PRODUCER_CONFIG_SLOT_LIST_H

#include "producer/config/config.h"
#include "producer/config/layers.h"

/* Finds a pipeline's slots by name. */
struct sf_slot_index {
    struct sf_slot_config **by_name;
    uint32_t count;
};

/* Fills pipeline->slots and the index. Even after a failure, the caller frees both. */
int sf_slot_list_read(const struct sf_setting *setting, struct sf_pipeline_config *pipeline,
                      struct sf_slot_index *index, struct sf_error *err);
void sf_slot_index_free(struct sf_slot_index *index);

/* The slot called `name` in any letter case, or NULL. */
struct sf_slot_config *sf_slot_index_find(const struct sf_slot_index *index, const char *name);

struct sf_slot_visitor {
    int (*visit)(void *context, struct sf_slot_config *slot, struct sf_error *err);
    void *context;
    bool passes_over_absent; /* else unknown and skipped slots are errors */
};

/* Visits each slot that a list of names and ranges gives. */
int sf_slot_index_each(const struct sf_slot_index *index, const struct sf_setting *names,
                       struct sf_slot_visitor visitor, struct sf_error *err);

#endif
