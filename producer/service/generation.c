#include "producer/service/generation.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sf_generation *current;

int sf_generation_load(const char *path, struct sf_generation **out, struct sf_error *err)
{
    struct sf_generation *generation = calloc(1, sizeof *generation);
    if (!generation)
        return sf_fail_memory(err);
    generation->references = 1;
    int rc = sf_config_load(path, &generation->config, err);
    if (rc == 0 && !generation->config.socket)
        rc = sf_fail(err, -EINVAL, "%s: to serve, add `socket = PATH` under [service]", path);
    if (rc < 0)
        sf_generation_release(generation);
    else
        *out = generation;
    return rc;
}

struct sf_generation *sf_generation_retain(struct sf_generation *generation)
{
    if (generation)
        generation->references++;
    return generation;
}

void sf_generation_release(struct sf_generation *generation)
{
    if (!generation || --generation->references > 0)
        return;
    sf_config_free(&generation->config);
    free(generation);
}

void sf_generation_install(struct sf_generation *generation)
{
    pthread_mutex_lock(&lock);
    struct sf_generation *former = current;
    current = sf_generation_retain(generation);
    if (former)
        former->is_replaced = true;
    pthread_mutex_unlock(&lock);
    sf_generation_release(former);
}

struct sf_generation *sf_generation_current(void)
{
    pthread_mutex_lock(&lock);
    struct sf_generation *generation = sf_generation_retain(current);
    pthread_mutex_unlock(&lock);
    return generation;
}
