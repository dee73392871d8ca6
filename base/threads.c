#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/sizes.h"

/* A call of sf_threads_run in progress. */
struct loop {
    void (*run)(void *context, size_t task);
    void *context;
    size_t tasks;
    atomic_size_t next_task;
    unsigned helpers;
    struct loop *next;
};

struct worker {
    struct sf_threads *pool;
    pthread_t thread;
};

struct sf_threads {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t helper_left;
    struct loop *loops;
    struct sf_job *jobs;
    bool stopping;
    unsigned count;
    struct worker workers[];
};

static void run_loop(struct loop *loop)
{
    size_t task;
    while ((task = atomic_fetch_add(&loop->next_task, 1)) < loop->tasks)
        loop->run(loop->context, task);
}

/* These two are called with the lock held, and drop it while they work. */
static bool help_a_loop(struct sf_threads *pool)
{
    struct loop *loop = pool->loops;
    /* The loop's caller works too, so that it takes the place of one worker. */
    while (loop &&
           (atomic_load(&loop->next_task) >= loop->tasks || loop->helpers + 1 >= pool->count))
        loop = loop->next;
    if (!loop)
        return false;
    loop->helpers++;
    pthread_mutex_unlock(&pool->lock);
    run_loop(loop);
    pthread_mutex_lock(&pool->lock);
    if (--loop->helpers == 0)
        pthread_cond_broadcast(&pool->helper_left);
    return true;
}

static bool run_a_task(struct sf_threads *pool, unsigned worker)
{
    struct sf_job *job = pool->jobs;
    if (!job)
        return false;
    size_t task = job->started++;
    if (job->started == job->tasks)
        pool->jobs = job->next;
    pthread_mutex_unlock(&pool->lock);
    job->run(job->context, task, worker);
    pthread_mutex_lock(&pool->lock);
    if (++job->ended == job->tasks && job->finish) {
        pthread_mutex_unlock(&pool->lock);
        job->finish(job->context);
        pthread_mutex_lock(&pool->lock);
    }
    return true;
}

static void *work(void *argument)
{
    struct worker *self = argument;
    struct sf_threads *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        if (help_a_loop(pool) || run_a_task(pool, (unsigned)(self - pool->workers)))
            continue;
        if (pool->stopping)
            break;
        pthread_cond_wait(&pool->work_arrived, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

unsigned sf_usable_cpus(unsigned most)
{
    /* The call fails only on a machine with more CPUs than the set can hold. */
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return most;
    return (unsigned)sf_clamp((uint64_t)CPU_COUNT(&cpus), 1, most);
}

int sf_threads_create(unsigned count, struct sf_threads **out, struct sf_error *err)
{
    struct sf_threads *pool = calloc(1, sizeof *pool + count * sizeof pool->workers[0]);
    if (!pool)
        return sf_fail_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_arrived, NULL);
    pthread_cond_init(&pool->helper_left, NULL);

    int failure = 0;
    pthread_mutex_lock(&pool->lock);
    while (pool->count < count && !failure) {
        struct worker *worker = &pool->workers[pool->count];
        worker->pool = pool;
        failure = pthread_create(&worker->thread, NULL, work, worker);
        pool->count += !failure;
    }
    pthread_mutex_unlock(&pool->lock);
    if (failure) {
        sf_threads_destroy(pool);
        return sf_fail(err, -EAGAIN, "cannot start %u threads: %s; lower [service] threads", count,
                       strerror(failure));
    }
    *out = pool;
    return 0;
}

void sf_threads_destroy(struct sf_threads *threads)
{
    if (!threads)
        return;
    pthread_mutex_lock(&threads->lock);
    threads->stopping = true;
    pthread_cond_broadcast(&threads->work_arrived);
    pthread_mutex_unlock(&threads->lock);
    for (unsigned i = 0; i < threads->count; i++)
        pthread_join(threads->workers[i].thread, NULL);
    free(threads);
}

unsigned sf_threads_count(const struct sf_threads *threads)
{
    return threads->count;
}

void sf_threads_submit(struct sf_threads *threads, struct sf_job *job)
{
    job->started = job->ended = 0;
    job->next = NULL;
    pthread_mutex_lock(&threads->lock);
    struct sf_job **last = &threads->jobs;
    while (*last)
        last = &(*last)->next;
    *last = job;
    pthread_mutex_unlock(&threads->lock);
    pthread_cond_broadcast(&threads->work_arrived);
}

void sf_threads_run(struct sf_threads *threads, size_t tasks,
                    void (*run)(void *context, size_t task), void *context)
{
    struct loop loop = { .run = run, .context = context, .tasks = tasks };
    if (tasks <= 1 || !threads || threads->count == 1) {
        run_loop(&loop);
        return;
    }
    pthread_mutex_lock(&threads->lock);
    loop.next = threads->loops;
    threads->loops = &loop;
    pthread_mutex_unlock(&threads->lock);
    pthread_cond_broadcast(&threads->work_arrived);

    run_loop(&loop);

    pthread_mutex_lock(&threads->lock);
    struct loop **link = &threads->loops;
    while (*link != &loop)
        link = &(*link)->next;
    *link = loop.next;
    while (loop.helpers > 0)
        pthread_cond_wait(&threads->helper_left, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
}
