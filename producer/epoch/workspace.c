#include "producer/epoch/workspace.h"

#include "base/clock.h"
#include "base/sizes.h"

static const char scratch_purpose[] = "working on the longest record or batch";

int sf_workspace_init(struct sf_workspace *workspace, const struct sf_device_id *device,
                      struct sf_threads *threads, uint64_t memory, struct sf_error *err)
{
    *workspace = (struct sf_workspace){ 0 };
    int rc = sf_device_open(&workspace->device, device, threads, err);
    workspace->burst_bytes = sf_min(workspace->device.burst_bytes, memory / 32);
    if (rc == 0)
        rc = sf_pool_create(&workspace->device, memory, &workspace->pool, err);
    if (rc == 0)
        rc = sf_stream_create(&workspace->device, &workspace->stream, err);
    if (rc == 0)
        rc = sf_event_create(&workspace->device, &workspace->turn_over, err);
    if (rc == 0)
        rc = sf_workspace_need_scratch(workspace, 0, err);
    if (rc < 0)
        sf_workspace_free(workspace);
    return rc;
}

void sf_workspace_free(struct sf_workspace *workspace)
{
    if (workspace->pool)
        sf_buffer_free(workspace->pool, &workspace->scratch);
    sf_event_destroy(&workspace->device, workspace->turn_over);
    sf_stream_destroy(&workspace->device, workspace->stream);
    sf_pool_destroy(workspace->pool);
    *workspace = (struct sf_workspace){ 0 };
}

uint64_t sf_workspace_usual_scratch(const struct sf_workspace *workspace)
{
    return workspace->burst_bytes + workspace->burst_bytes / 4;
}

int sf_workspace_need_scratch(struct sf_workspace *workspace, uint64_t bytes, struct sf_error *err)
{
    bytes = sf_max(bytes, sf_workspace_usual_scratch(workspace));
    if (bytes <= workspace->scratch.bytes)
        return 0;
    return sf_buffer_resize(workspace->pool, &workspace->scratch, bytes, scratch_purpose, err);
}

/* A core that has slept wakes late and runs slowly at first, which adds half to a short turn. */
static int wait_for_turn(struct sf_workspace *workspace, bool has_loads, struct sf_error *err)
{
    const double longest_spin_seconds = 0.001;
    for (double end = sf_now() + longest_spin_seconds; !has_loads && sf_now() < end;) {
        int done = sf_event_done(&workspace->device, workspace->turn_over, err);
        if (done != 0)
            return done < 0 ? done : 0;
    }
    return sf_event_wait(&workspace->device, workspace->turn_over, err);
}

int sf_workspace_finish_turn(struct sf_workspace *workspace, bool has_loads, struct sf_error *err)
{
    int rc = sf_event_record(&workspace->device, workspace->turn_over, workspace->stream, err);
    if (rc == 0)
        rc = wait_for_turn(workspace, has_loads, err);
    if (rc == 0 && workspace->scratch.bytes > sf_workspace_usual_scratch(workspace)) {
        sf_buffer_free(workspace->pool, &workspace->scratch);
        rc = sf_workspace_need_scratch(workspace, 0, err);
    }
    return rc;
}
