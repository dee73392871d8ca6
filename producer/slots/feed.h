/* Assembles one trainer's batches of slot records. */
#ifndef SF_PRODUCER_SLOTS_FEED_H
#define SF_PRODUCER_SLOTS_FEED_H

#include "producer/epoch/feed.h"
#include "producer/parquet/loader.h"
#include "producer/slots/loader.h"

/* What turns chunks into blocks on one device. */
struct sf_loaders {
    struct sf_loader *text;
    struct sf_parquet_loader *parquet;
};

/*
 * `common` has its workspace, outlet and plan. Reserves room for blocks, and starts the first
 * arena. Adds to the eventfd `doorbell` when something that it waits for has happened.
 */
int sf_slot_feed_create(struct sf_feed common, struct sf_source *source, int doorbell,
                        struct sf_feed **out, struct sf_error *err);

#endif
