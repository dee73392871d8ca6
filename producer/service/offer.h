/* What a pipeline of any kind has for one trainer: its data, opened, and the trainer's plan. */
#ifndef SF_PRODUCER_SERVICE_OFFER_H
#define SF_PRODUCER_SERVICE_OFFER_H

#include "producer/epoch/feed.h"
#include "producer/neighbors/sampler.h"
#include "producer/service/client.h"
#include "producer/service/library.h"
#include "producer/service/roster.h"
#include "producer/walks/walker.h"

struct sf_offer {
    struct sf_source *source; /* it has this, or one or both of the next two */
    struct sf_walker *walker;
    struct sf_sampler *sampler;
    struct sf_plan plan;
    struct sf_member *member;
    uint32_t key_kinds;                /* that are deduplicated */
    struct sf_catalogue with_distinct; /* if any are */
    struct sf_dedups *dedups;          /* and once its feed has started */
};

/* Everything that a hello is weighed with. */
struct sf_request {
    const struct sf_client *client;
    const struct sf_hello *hello;
    struct sf_generation *generation; /* NULL in a private producer */
    const struct sf_pipeline_config *pipeline;
    struct sf_library *library;
    struct sf_device_id device;
    struct sf_index_means means;
    bool takes_new_files; /* though its position was made without them */
};

/* May take long. The caller closes the offer, even after a failure. */
int sf_offer_open(const struct sf_request *request, struct sf_offer *offer, struct sf_error *err);
void sf_offer_close(struct sf_offer *offer);

/* With the edges that the pipeline follows: out of its nodes, or into them. */
int sf_offer_open_graph(const struct sf_pipeline_config *pipeline,
                        const struct sf_device_id *device, const struct sf_index_means *means,
                        struct sf_graph **out, struct sf_error *err);

const struct sf_catalogue *sf_offer_catalogue(const struct sf_offer *offer);
/* What every answer to a hello says. */
struct sf_welcome sf_offer_welcome(const struct sf_offer *offer);

/* Answers a hello that asks only for a description, of the pipeline or of its graph. */
int sf_offer_describe(const struct sf_request *request, const struct sf_client *client,
                      struct sf_error *err);

/* The offer must outlive the feed, and not move. */
int sf_offer_start_feed(struct sf_offer *offer, struct sf_workspace *workspace,
                        struct sf_outlet *outlet, int doorbell, struct sf_feed **out,
                        struct sf_error *err);

#endif
