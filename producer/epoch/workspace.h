/* What everything that submits work to one device shares. One thread uses it. */
#ifndef SF_PRODUCER_EPOCH_WORKSPACE_H
#define SF_PRODUCER_EPOCH_WORKSPACE_H

#include "producer/epoch/pool.h"

struct sf_workspace {
    struct sf_device device;
    struct sf_pool *pool;
    struct sf_stream *stream;
    struct sf_event *turn_over;
    uint64_t burst_bytes;     /* the text in a full load */
    struct sf_buffer scratch; /* for one operation at a time, which the stream sees to */
};

int sf_workspace_init(struct sf_workspace *workspace, const struct sf_device_id *device,
                      struct sf_threads *threads, uint64_t memory, struct sf_error *err);
void sf_workspace_free(struct sf_workspace *workspace);

/* The scratch memory that is always there. Jobs are cut to fit it, where they can be. */
uint64_t sf_workspace_usual_scratch(const struct sf_workspace *workspace);
int sf_workspace_need_scratch(struct sf_workspace *workspace, uint64_t bytes, struct sf_error *err);

/*
 * Waits for all that was submitted, then gives back unusual scratch memory. It spins for a while
 * first, unless the turn has loads, whose readers need the cores.
 */
int sf_workspace_finish_turn(struct sf_workspace *workspace, bool has_loads, struct sf_error *err);

#endif
