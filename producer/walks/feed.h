/* Makes one trainer's batches of walks, pairs or nodes. */
#ifndef SF_PRODUCER_WALKS_FEED_H
#define SF_PRODUCER_WALKS_FEED_H

#include "producer/epoch/feed.h"
#include "producer/neighbors/sampler.h"
#include "producer/walks/walker.h"

/* `common` has its workspace, outlet, and a plan that has been dealt. Starts the first arena. With
 * a sampler, batches also have the subgraph around their listed nodes. */
int sf_walk_feed_create(struct sf_feed common, const struct sf_walker *walker,
                        const struct sf_sampler *sampler, struct sf_feed **out,
                        struct sf_error *err);

#endif
