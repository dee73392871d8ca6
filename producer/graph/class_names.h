/* The names of classes, numbered in the order of their bytes. */
#ifndef SF_PRODUCER_GRAPH_CLASS_NAMES_H
#define SF_PRODUCER_GRAPH_CLASS_NAMES_H

#include "producer/graph/features.h"
#include "producer/slots/cells.h"

/* Start from zero, with the lock initialised. */
struct sf_class_names {
    pthread_rwlock_t lock;
    void *tree;
    uint64_t count;
    uint64_t bytes; /* with a NUL for each */
};

/* Gives a number for the meantime. Any thread may call it. */
int sf_class_names_add(struct sf_class_names *classes, struct sf_text name, int64_t *number,
                       struct sf_error *err);
/* Gives all labels but -1 their final numbers, and `about` the names, which the caller frees. */
int sf_class_names_finish(const struct sf_class_names *classes, int64_t *labels, uint64_t count,
                          struct sf_node_rows *about, struct sf_error *err);
void sf_class_names_free(struct sf_class_names *classes);

#endif
