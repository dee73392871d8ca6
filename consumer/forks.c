#include "consumer/forks.h"

#include <pthread.h>
#include <unistd.h>

#include "base/sizes.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned generation; /* written only in a new child, which has one thread */
static int *kept;
static size_t kept_count;
static size_t kept_capacity;

unsigned sf_fork_generation(void)
{
    return generation;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sf_process_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
    generation++;
    while (kept_count > 0)
        close(kept[--kept_count]);
    sf_process_unlock();
}

static void watch_forks(void)
{
    pthread_atfork(take_lock, sf_process_unlock, start_child);
}

void sf_process_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_lock();
}

int sf_keep_from_children(int socket, struct sf_error *err)
{
    if (!sf_grow((void *)&kept, &kept_capacity, kept_count + 1, sizeof *kept)) {
        close(socket);
        return sf_fail_memory(err);
    }
    kept[kept_count++] = socket;
    return 0;
}

void sf_close_kept(int socket)
{
    for (size_t i = 0; i < kept_count; i++)
        if (kept[i] == socket)
            kept[i] = kept[--kept_count];
    close(socket);
}
