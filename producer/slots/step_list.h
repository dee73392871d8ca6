/* Turns chains of transforms into the steps and tables that a gather runs. */
#ifndef SF_PRODUCER_SLOTS_STEP_LIST_H
#define SF_PRODUCER_SLOTS_STEP_LIST_H

#include "kernels/transform/steps.h"
#include "producer/slots/fitted.h"

struct sf_step_list {
    struct sf_step *steps;
    size_t count;
    size_t capacity;
    uint64_t *tables;
    size_t table_words;
    size_t table_capacity;
    const char *fitted_path;
    struct sf_fitted fitted;
    struct sf_step *vocabularies; /* for each fitted entry, the step that built its table */
};

/* Even after a failure, the caller frees the list. */
int sf_step_list_init(struct sf_step_list *list, const struct sf_transforms *transforms,
                      struct sf_error *err);
void sf_step_list_free(struct sf_step_list *list);

/* Appends a slot's steps. Its ids are then below *cardinality, or that is 0. */
int sf_step_list_add(struct sf_step_list *list, const struct sf_slot_config *slot,
                     const struct sf_chain *chain, uint64_t *cardinality, struct sf_error *err);

#endif
