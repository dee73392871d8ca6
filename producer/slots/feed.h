/* Assembles one trainer's batches of slot records. The thread of the device's workspace uses it. */
#ifndef SF_PRODUCER_SLOTS_FEED_H
#define SF_PRODUCER_SLOTS_FEED_H

#include "producer/epoch/outlet.h"
#include "producer/parquet/loader.h"
#include "producer/slots/loader.h"

struct sf_feed;

/* Reserves room for blocks, and the outlet's first arena. `source` and `plan` must outlive it. */
int sf_feed_create(struct sf_workspace *workspace, struct sf_source *source, struct sf_plan *plan,
                   struct sf_outlet *outlet, int doorbell, struct sf_feed **out,
                   struct sf_error *err);
void sf_feed_destroy(struct sf_feed *feed, bool has_failed);

enum sf_feed_state {
    SF_FEED_WAITS,        /* for its trainer */
    SF_FEED_NEEDS_BLOCKS, /* its trainer wants batches, but their blocks are not ready */
    SF_FEED_CAN_GATHER,
    SF_FEED_FINISHED,
};

/* Does all that needs no device: skipping, ending epochs, looking ahead. A state, or -errno. */
int sf_feed_advance(struct sf_feed *feed, struct sf_error *err);

/* When to advance it again though nothing has happened, by sf_now(); or 0. */
double sf_feed_alarm(const struct sf_feed *feed);

/* Starts one load for it. False when none is needed, or none can start. */
bool sf_feed_request(struct sf_feed *feed, struct sf_loader *loader,
                     struct sf_parquet_loader *parquet);

/* A turn: submits a burst of batches, if any can be made; then, the stream finished, lends them. */
int sf_feed_submit(struct sf_feed *feed, struct sf_error *err);
int sf_feed_finish(struct sf_feed *feed, struct sf_error *err);

#endif
