#include "producer/graph/derived.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_UNUSED = 6 };

static void destroy(struct sf_graph *graph, struct sf_derived *derived)
{
    if (derived->destroy && derived->owned)
        derived->destroy(derived->owned);
    sf_graph_table_free(graph, &derived->table);
    free(derived);
}

static void drop_unused(struct sf_graph *graph, unsigned kept, uint64_t outdated)
{
    for (struct sf_derived **link = &graph->derived; *link;) {
        struct sf_derived *derived = *link;
        bool is_used = derived->users > 0;
        if (is_used || (kept > 0 && (!outdated || derived->lineage != outdated))) {
            kept -= !is_used;
            link = &derived->older;
            continue;
        }
        *link = derived->older;
        destroy(graph, derived);
    }
}

int sf_derived_allocate(struct sf_graph *graph, uint64_t bytes, bool is_essential,
                        struct sf_graph_table *out, struct sf_error *err)
{
    if (sf_graph_table_alloc(graph, bytes, false, out, err) == 0)
        return 0;
    drop_unused(graph, 0, 0);
    return sf_graph_table_alloc(graph, bytes, is_essential, out, err);
}

static int make(struct sf_graph *graph, const struct sf_derivation *derivation,
                struct sf_derived **out, struct sf_error *err)
{
    if (derivation->must_exist)
        return sf_fail(err, -EINPROGRESS, "its graph's files have yet to be read");
    struct sf_derived *derived = calloc(1, sizeof *derived);
    if (!derived)
        return sf_fail_memory(err);
    drop_unused(graph, MOST_UNUSED, derivation->lineage);
    int rc = derivation->allocates_itself
                 ? 0
                 : sf_derived_allocate(graph, derivation->bytes, derivation->is_essential,
                                       &derived->table, err);
    if (rc == 0)
        rc = derivation->make(derivation->context, derived, err);
    if (rc < 0) {
        destroy(graph, derived);
        return rc;
    }
    derived->lineage = derivation->lineage;
    derived->key = derivation->key;
    derived->older = graph->derived;
    *out = graph->derived = derived;
    return 0;
}

int sf_derived_obtain(struct sf_graph *graph, const struct sf_derivation *derivation,
                      struct sf_derived **out, struct sf_error *err)
{
    if (!derivation->must_exist)
        pthread_mutex_lock(&graph->derived_lock);
    else if (pthread_mutex_trylock(&graph->derived_lock) != 0)
        return sf_fail(err, -EINPROGRESS, "its graph is busy");
    struct sf_derived *derived = graph->derived;
    while (derived && (derived->key != derivation->key || derived->is_spoilt))
        derived = derived->older;
    int rc = derived ? 0 : make(graph, derivation, &derived, err);
    if (rc == 0) {
        derived->users++;
        *out = derived;
    }
    pthread_mutex_unlock(&graph->derived_lock);
    return rc;
}

void sf_derived_release(struct sf_derived *derived)
{
    if (derived)
        derived->users--;
}

void sf_derived_free_all(struct sf_graph *graph)
{
    drop_unused(graph, 0, 0);
}
