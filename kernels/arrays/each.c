#include "kernels/arrays/each.h"

#include "base/threads.h"

struct runs {
    void (*run)(const void *context, uint64_t begin, uint64_t end);
    const void *context;
    uint64_t count;
    uint64_t length;
};

static void do_run(void *context, size_t task)
{
    const struct runs *runs = context;
    runs->run(runs->context, task * runs->length, sf_min((task + 1) * runs->length, runs->count));
}

void sf_each_run(const struct sf_device *device, uint64_t count,
                 void (*run)(const void *context, uint64_t begin, uint64_t end),
                 const void *context)
{
    enum { RUNS_PER_THREAD = 16, SHORTEST_RUN = 1024 };
    uint64_t length = sf_max(SHORTEST_RUN, count / device->processors / RUNS_PER_THREAD);
    struct runs runs = { run, context, count, length };
    if (device->threads)
        sf_threads_run(device->threads, sf_divide_up(count, length), do_run, &runs);
    else
        run(context, 0, count);
}
