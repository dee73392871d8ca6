#include "producer/graph/derived.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_UNUSED = 6 };

static void drop_unused(struct sf_graph *graph, unsigned kept)
{
    for (struct sf_derived **link = &graph->derived; *link;) {
        struct sf_derived *derived = *link;
        bool stays = derived->users > 0 || kept > 0;
        kept -= derived->users == 0 && kept > 0;
        if (stays) {
            link = &derived->older;
            continue;
        }
        *link = derived->older;
        sf_graph_table_free(graph, &derived->table);
        free(derived);
    }
}

static int make(struct sf_graph *graph, const struct sf_derivation *derivation,
                struct sf_derived **out, struct sf_error *err)
{
    struct sf_derived *derived = calloc(1, sizeof *derived);
    if (!derived)
        return sf_fail_memory(err);
    drop_unused(graph, MOST_UNUSED);
    int rc = sf_graph_table_alloc(graph, derivation->bytes, false, &derived->table, err);
    if (rc < 0) {
        drop_unused(graph, 0);
        rc = sf_graph_table_alloc(graph, derivation->bytes, derivation->is_essential,
                                  &derived->table, err);
    }
    if (rc == 0 && (rc = derivation->make(derivation->context, derived, err)) < 0)
        sf_graph_table_free(graph, &derived->table);
    if (rc < 0) {
        free(derived);
        return rc;
    }
    derived->key = derivation->key;
    derived->older = graph->derived;
    *out = graph->derived = derived;
    return 0;
}

int sf_derived_obtain(struct sf_graph *graph, const struct sf_derivation *derivation,
                      struct sf_derived **out, struct sf_error *err)
{
    pthread_mutex_lock(&graph->derived_lock);
    struct sf_derived *derived = graph->derived;
    while (derived && derived->key != derivation->key)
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
    drop_unused(graph, 0);
}
