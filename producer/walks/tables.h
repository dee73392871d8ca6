/* Finds or makes the tables that a walker's kernels read. */
#ifndef SF_PRODUCER_WALKS_TABLES_H
#define SF_PRODUCER_WALKS_TABLES_H

#include "producer/walks/route.h"
#include "producer/walks/walker.h"

/* Completes the walker's rules and contents, and counts its walks. The walker owns what it gets. */
int sf_walker_add_tables(struct sf_walker *walker, const struct sf_walks_config *walks,
                         const struct sf_route *route, unsigned threads, struct sf_error *err);

#endif
