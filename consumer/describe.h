/* A pipeline's slots, as the public header presents them. */
#ifndef SF_CONSUMER_DESCRIBE_H
#define SF_CONSUMER_DESCRIBE_H

#include "consumer/caller.h"
#include "shm/catalogue.h"
#include "slotfeed.h"

/* One allocation for the caller to free, which also holds the names. NULL without memory. */
struct slotfeed_slot_info *sf_describe_slots(const struct sf_catalogue *catalogue);

typedef int sf_answer_reader(void *context, const struct sf_hello *hello,
                             const struct sf_answer *answer, struct sf_error *err);

/* Sends a hello that asks for a description, with these further flags, and has the answer read. */
int sf_ask(const struct slotfeed_options *options, uint32_t flags, sf_answer_reader *read,
           void *context, struct sf_error *err);

#endif
