/* Tables that are worked out from a graph, and shared by all who need the same. Any thread may. */
#ifndef SF_PRODUCER_GRAPH_DERIVED_H
#define SF_PRODUCER_GRAPH_DERIVED_H

#include "producer/graph/graph.h"

struct sf_derived {
    struct sf_graph_table table;
    uint64_t finding; /* whatever its maker wants to remember */
    void *owned;      /* the same, to be given to `destroy` if that is set */
    void (*destroy)(void *owned);
    uint64_t key;
    uint64_t lineage;
    atomic_uint users;
    atomic_bool is_spoilt; /* set by a user, so that the next makes it again */
    struct sf_derived *older;
};

struct sf_derivation {
    uint64_t key;     /* of all that the table depends on */
    uint64_t lineage; /* unless 0: unused tables with the same are out of date */
    uint64_t bytes;
    bool allocates_itself; /* instead, `make` calls sf_derived_allocate() */
    bool must_exist;       /* else it is -EINPROGRESS */
    bool is_essential;     /* as for sf_graph_table_alloc() */
    int (*make)(void *context, struct sf_derived *derived, struct sf_error *err);
    void *context;
};

int sf_derived_obtain(struct sf_graph *graph, const struct sf_derivation *derivation,
                      struct sf_derived **out, struct sf_error *err);
/* For a maker: sf_graph_table_alloc(), with the room that unused tables take. */
int sf_derived_allocate(struct sf_graph *graph, uint64_t bytes, bool is_essential,
                        struct sf_graph_table *out, struct sf_error *err);
/* The last few stay for later users, until their memory is needed. Never waits. */
void sf_derived_release(struct sf_derived *derived);

/* For a graph that is being freed. */
void sf_derived_free_all(struct sf_graph *graph);

#endif
