/*
 * Turns the absent blocks that cursors want into ready ones, for all trainers of a device.
 * A load of many chunks is fetched in the background, measured in one turn on the device, and
 * filled in the next. Several are under way at once. One thread uses a loader.
 */
#ifndef SF_PRODUCER_SLOTS_LOADER_H
#define SF_PRODUCER_SLOTS_LOADER_H

#include "producer/epoch/cursor.h"
#include "producer/epoch/workspace.h"
#include "producer/slots/source.h"

struct sf_loader;

/* Adds to the eventfd `doorbell` whenever a load has been fetched. */
int sf_loader_create(struct sf_workspace *workspace, bool use_io_uring, int doorbell,
                     struct sf_loader **out, struct sf_error *err);
/* Waits for the fetches under way. */
void sf_loader_destroy(struct sf_loader *loader);

/*
 * Starts a load of the first absent blocks in the cursor's queue, if there are any and it can.
 * An urgent load is measured as soon as it arrives, which saves a turn but interrupts a trainer.
 */
bool sf_loader_request(struct sf_loader *loader, struct sf_source *source,
                       const struct sf_cursor *cursor, bool is_urgent);

/* Whether a turn would move some load on: one of `source`, unless that is NULL. */
bool sf_loader_has_work(const struct sf_loader *loader, const struct sf_source *source);

/* A turn. Planning may take other blocks' memory, so gathers are planned and submitted after it. */
void sf_loader_plan(struct sf_loader *loader);
int sf_loader_submit(struct sf_loader *loader, struct sf_error *err);
/* Once the stream has finished. With a `failure`, the blocks in the turn get that as their fault.
 */
void sf_loader_finish(struct sf_loader *loader, const struct sf_error *failure);

#endif
