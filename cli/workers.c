#include "cli/workers.h"

#include <pthread.h>

#include "base/threads.h"

void sf_workers_run(size_t tasks, void (*run)(void *context, size_t task), void *context)
{
    static struct sf_threads *threads; /* until the command ends; without them, it works alone */
    struct sf_error ignored;
    if (!threads && tasks > 1)
        sf_threads_create(sf_usable_cpus(SF_MOST_WORKERS), &threads, &ignored);
    sf_threads_run(threads, tasks, run, context);
}

struct attempt {
    int (*run)(void *context, size_t task, struct sf_error *err);
    void *context;
    pthread_mutex_t lock;
    size_t first_failed;
    struct sf_error *err;
};

static void try_task(void *context, size_t task)
{
    struct attempt *attempt = context;
    struct sf_error err;
    if (attempt->run(attempt->context, task, &err) >= 0)
        return;
    pthread_mutex_lock(&attempt->lock);
    if (task < attempt->first_failed) {
        attempt->first_failed = task;
        *attempt->err = err;
    }
    pthread_mutex_unlock(&attempt->lock);
}

int sf_workers_try(size_t tasks, int (*run)(void *context, size_t task, struct sf_error *err),
                   void *context, struct sf_error *err)
{
    struct attempt attempt = { run, context, PTHREAD_MUTEX_INITIALIZER, tasks, err };
    sf_workers_run(tasks, try_task, &attempt);
    return attempt.first_failed < tasks ? err->code : 0;
}
