/* A pool of workers for jobs made of numbered, independent tasks. */
#ifndef SF_BASE_THREADS_H
#define SF_BASE_THREADS_H

#include <stddef.h>

#include "base/error.h"

struct sf_threads;

/* The submitter fills in the first four members, and keeps the job alive until it has finished. */
struct sf_job {
    void (*run)(void *context, size_t task, unsigned worker);
    void (*finish)(void *context); /* called once, on a worker, after the last task; may be NULL */
    void *context;
    size_t tasks; /* at least 1 */
    size_t started;
    size_t ended;
    struct sf_job *next;
};

/* How many CPUs this process may run on, up to `most`. */
unsigned sf_usable_cpus(unsigned most);

int sf_threads_create(unsigned count, struct sf_threads **out, struct sf_error *err);
/* Finishes the queued jobs first. */
void sf_threads_destroy(struct sf_threads *threads);
unsigned sf_threads_count(const struct sf_threads *threads);

/* Queues a job and returns. Jobs start in order, and `worker` is below the pool's count. */
void sf_threads_submit(struct sf_threads *threads, struct sf_job *job);

/*
 * Runs tasks ahead of queued jobs, on the caller and the workers, and returns when all have ended.
 * `threads` may be NULL.
 */
void sf_threads_run(struct sf_threads *threads, size_t tasks,
                    void (*run)(void *context, size_t task), void *context);

#endif
