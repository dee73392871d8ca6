/* What an engine tells the board of its trainers and its device. */
#ifndef SF_PRODUCER_SERVICE_WATCHING_H
#define SF_PRODUCER_SERVICE_WATCHING_H

#include "producer/service/offer.h"
#include "producer/status/board.h"

/* The stage that makes its batches. */
enum sf_stage sf_making_stage(const struct sf_offer *offer);

/* Before the outlet's welcome. The card must be removed before the offer and the outlet go. */
int sf_watch_begin(struct sf_card *card, const struct sf_offer *offer, struct sf_outlet *outlet,
                   unsigned device, struct sf_error *err);
void sf_watch_trainer(struct sf_card *card, const struct sf_offer *offer,
                      const struct sf_outlet *outlet);

void sf_watch_add_device(struct sf_device_facts *facts, const struct sf_workspace *workspace);
void sf_watch_device(struct sf_device_facts *facts, const struct sf_workspace *workspace);

#endif
