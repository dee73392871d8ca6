/* Makes one trainer's batches of sampled neighbours. */
#ifndef SF_PRODUCER_NEIGHBORS_FEED_H
#define SF_PRODUCER_NEIGHBORS_FEED_H

#include "producer/epoch/feed.h"
#include "producer/neighbors/sampler.h"

/* `common` has its workspace, plan and outlet. This also makes the outlet's first arena. */
int sf_neighbor_feed_create(struct sf_feed common, const struct sf_sampler *sampler,
                            struct sf_feed **out, struct sf_error *err);

#endif
