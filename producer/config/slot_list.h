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

/* Appends to pipeline->slots, within the limits. Set `pipeline`, and zero the rest. */
struct sf_slot_list {
    struct sf_pipeline_config *pipeline;
    size_t capacity;
    uint64_t dense_values;
    uint32_t strings;
    bool has_used_slot;
};

/* Adds a slot like `model`, with a copy of `name`. */
int sf_slot_list_add(struct sf_slot_list *list, const char *name, struct sf_slot_config model,
                     struct sf_error *err);
/* Adds those of a `slots` key. */
int sf_slot_list_read(struct sf_slot_list *list, const struct sf_setting *setting,
                      struct sf_error *err);
/* After the last slot. Even after a failure, the caller frees the index. */
int sf_slot_list_finish(const struct sf_slot_list *list, struct sf_slot_index *index,
                        struct sf_error *err);

bool sf_slot_is_dense(const struct sf_slot_config *slot);
bool sf_slot_is_string(const struct sf_slot_config *slot);
/* The word for `type` in a `slots` key. */
const char *sf_slot_type_word(enum sf_slot_type type);

void sf_slot_index_free(struct sf_slot_index *index);

/* The slot called `name` in any letter case, or NULL. */
struct sf_slot_config *sf_slot_index_find(const struct sf_slot_index *index, const char *name);

struct sf_slot_visitor {
    int (*visit)(void *context, struct sf_slot_config *slot, struct sf_error *err);
    void *context;
    bool passes_over_absent; /* else unknown and skipped slots are errors */
    bool takes_skipped;
};

/* Visits each slot that a list of names and ranges gives. */
int sf_slot_index_each(const struct sf_slot_index *index, const struct sf_setting *names,
                       struct sf_slot_visitor visitor, struct sf_error *err);

#endif
