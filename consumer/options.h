/* A trainer's options, checked and put into the protocol's terms. */
#ifndef SF_CONSUMER_OPTIONS_H
#define SF_CONSUMER_OPTIONS_H

#include "shm/message.h"
#include "slotfeed.h"

/* Fills in all of a zeroed hello but its device. */
int sf_compose_hello(const struct slotfeed_options *options, struct sf_hello *hello,
                     struct sf_error *err);

/* Apart, because it loads the GPU's driver. */
int sf_choose_device(const struct slotfeed_options *options, struct sf_hello *hello,
                     struct sf_error *err);

#endif
