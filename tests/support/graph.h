/* Opens graphs on the back end that this run judges, and copies them to the host. */
#ifndef SF_TESTS_GRAPH_H
#define SF_TESTS_GRAPH_H

#include "producer/graph/graph.h"
#include "tests/support/buffer.h"
#include "tests/support/scratch.h"

struct graph_copy {
    struct sf_graph *graph;      /* open until the next one is */
    struct sf_topology topology; /* in scratch memory */
    const char **ids;            /* as text, from sf_graph_seal_ids */
};

/* The arguments make the keys of a [graph.NAME] section. Its cache is `graph_cache`, if set. */
extern const char *graph_cache;
extern bool graph_is_incoming;
PRINTF_LIKE(1) struct graph_copy graph_open(const char *keys, ...);
struct sf_graph *graph_open_uncopied(const char *keys);
/* The message with which it is refused. */
PRINTF_LIKE(1) const char *graph_refusal(const char *keys, ...);
/* What the open graph was opened with. */
const struct sf_graph_config *graph_config(void);
struct sf_index_means graph_means(void);
/* A copy of device memory in scratch memory, or NULL for NULL. */
const void *graph_fetch(const void *memory, size_t bytes);
/* Also waits for the cache. */
void graph_close(void);

/* Each node's row of each edge type, as in "1>2,3*0.5 2> " or with types "u2i:1>2 ". */
const char *graph_text(struct graph_copy copy);

#endif
