/* Indexes on disk: one file for each set of paths and settings, replaced when the data changes. */
#ifndef SF_PRODUCER_SLOTS_INDEX_CACHE_H
#define SF_PRODUCER_SLOTS_INDEX_CACHE_H

#include "producer/slots/source.h"

/* False when there is none, or it is out of date or damaged. */
bool sf_index_cache_load(const char *folder, const struct sf_source *source, uint32_t *chunk_rows);

/* A failure is only logged: the index is then built again next time. */
void sf_index_cache_store(const char *folder, const struct sf_source *source,
                          const uint32_t *chunk_rows);

#endif
