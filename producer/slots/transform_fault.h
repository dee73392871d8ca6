/* Explains a value that a transform made not finite. */
#ifndef SF_PRODUCER_SLOTS_TRANSFORM_FAULT_H
#define SF_PRODUCER_SLOTS_TRANSFORM_FAULT_H

#include "producer/epoch/pool.h"
#include "producer/slots/source.h"

/* `block` holds the fault's row, or is NULL if it has been lost since. malloc'd, or NULL. */
struct sf_block_fault *sf_transform_fault_describe(const struct sf_source *source,
                                                   const struct sf_block *block,
                                                   const struct sf_gather_fault *fault);

#endif
