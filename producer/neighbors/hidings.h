/* Which edges would give a link away. */
#ifndef SF_PRODUCER_NEIGHBORS_HIDINGS_H
#define SF_PRODUCER_NEIGHBORS_HIDINGS_H

#include "producer/config/neighbors_config.h"

/* For links of one type. Gives their count, which is at most two for each edge type. */
uint32_t sf_list_hidings(const struct sf_pipeline_config *pipeline, uint32_t link_type,
                         struct sf_hiding *out);

#endif
