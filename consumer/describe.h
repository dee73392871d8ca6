/* A pipeline's slots, as the public header presents them. */
#ifndef SF_CONSUMER_DESCRIBE_H
#define SF_CONSUMER_DESCRIBE_H

#include "shm/catalogue.h"
#include "slotfeed.h"

/* One allocation for the caller to free, which also holds the names. NULL without memory. */
struct slotfeed_slot_info *sf_describe_slots(const struct sf_catalogue *catalogue);

#endif
