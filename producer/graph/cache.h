/* Graphs on disk: one file for each set of patterns and settings, replaced when the data changes.
 */
#ifndef SF_PRODUCER_GRAPH_CACHE_H
#define SF_PRODUCER_GRAPH_CACHE_H

#include "producer/graph/stored.h"

/* False when there is none, or it is out of date or damaged. `device` has threads. */
bool sf_graph_cache_load(const char *folder, uint64_t name, struct sf_stored_graph *stored,
                         struct sf_device *device);

/* Writes on a thread of its own. A failure is only logged: the graph is then built again. */
void sf_graph_cache_store(const char *folder, uint64_t name, struct sf_stored_graph *stored);
/* Waits for all that are being written. */
void sf_graph_cache_wait(void);

#endif
