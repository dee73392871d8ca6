#include "producer/service/watching.h"

#include <math.h>
#include <string.h>

#include "producer/slots/live.h"

enum sf_stage sf_making_stage(const struct sf_offer *offer)
{
    return offer->source ? SF_STAGE_GATHER : offer->sampler ? SF_STAGE_SAMPLE : SF_STAGE_WALK;
}

static void guess_epoch(struct sf_gauge *gauge, const struct sf_offer *offer)
{
    const struct sf_source *source = offer->source;
    if (!source)
        return;
    double windows =
        source->live ? sf_live_expected_chunks(source->live) : (double)offer->plan.order.windows;
    double window_bytes =
        source->live ? source->chunk_size : (double)source->data_bytes / fmax(windows, 1);
    gauge->windows = windows;
    gauge->window_rows = fmax(window_bytes * source->estimate.rows_per_byte, 1);
}

int sf_watch_begin(struct sf_card *card, const struct sf_offer *offer, struct sf_outlet *outlet,
                   unsigned device, struct sf_error *err)
{
    guess_epoch(&card->gauge, offer);
    if (!sf_outlet_start_gauge(outlet, &card->gauge, &offer->plan,
                               offer->source ? &offer->source->meter : NULL))
        return sf_fail_memory(err);
    uint64_t graph_bytes = (offer->walker ? sf_graph_used_bytes(offer->walker->graph) : 0) +
                           (offer->sampler ? sf_graph_used_bytes(offer->sampler->graph) : 0);
    sf_watch_trainer(card, offer, outlet);
    sf_card_begin(card, device, sf_making_stage(offer), graph_bytes);
    return 0;
}

void sf_watch_trainer(struct sf_card *card, const struct sf_offer *offer,
                      const struct sf_outlet *outlet)
{
    const struct sf_plan *plan = &offer->plan;
    if (plan->is_live)
        guess_epoch(&card->gauge, offer);
    sf_gauge_note_use(&card->gauge, plan->quota.arenas + plan->quota.window,
                      sf_outlet_places(outlet), plan->pool_use);
}

void sf_watch_add_device(struct sf_device_facts *facts, const struct sf_workspace *workspace)
{
    memcpy(facts->name, workspace->device.name, sizeof facts->name);
    facts->memory = sf_pool_memory(workspace->pool);
    sf_watch_device(facts, workspace);
    sf_board_add_device(facts);
}

void sf_watch_device(struct sf_device_facts *facts, const struct sf_workspace *workspace)
{
    struct sf_pool_fill fill = sf_pool_fill(workspace->pool);
    facts->buffer_bytes = fill.charged;
    facts->block_bytes = fill.in_slabs;
}
