#include "consumer/operation.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "consumer/forks.h"

enum { MOST_THREADS = 1024 };

int sf_operation_open(struct sf_operation *operation, enum slotfeed_device kind, int index,
                      unsigned threads, struct sf_error *err)
{
    sf_process_lock();
    *operation = (struct sf_operation){ .fork_generation = sf_fork_generation(),
                                        .lock = PTHREAD_MUTEX_INITIALIZER };
    sf_process_unlock();
    struct sf_device *device = &operation->device;
    struct sf_device_id id = { 0 };
    int rc = 0;
    if (kind == SLOTFEED_DEVICE_CUDA)
        rc = sf_device_find_gpu(index, &id, err);
    else if (kind != SLOTFEED_DEVICE_CPU)
        rc = sf_fail(err, -EINVAL, "device must be SLOTFEED_DEVICE_CPU or _CUDA");
    else if (threads > MOST_THREADS)
        rc = sf_fail(err, -EINVAL, "threads is %u, but can be at most %d", threads, MOST_THREADS);
    else if (threads > 1)
        rc = sf_threads_create(threads, &device->threads, err);
    if (rc == 0)
        rc = sf_device_open(device, &id, device->threads, err);
    return rc < 0 ? rc : sf_event_create(device, &operation->done, err);
}

void sf_operation_close(struct sf_operation *operation)
{
    sf_event_destroy(&operation->device, operation->done);
    sf_threads_destroy(operation->device.threads);
}

struct shared_operation {
    struct sf_operation operation;
    enum slotfeed_device kind;
    int index;
    unsigned threads;
    struct shared_operation *next;
};

/* Only ever added to, and without a lock, which a fork could leave held. */
static struct shared_operation *_Atomic shared_operations;

static struct shared_operation *find_shared(const struct shared_operation *wanted)
{
    struct shared_operation *at = wanted->next;
    while (at && (at->kind != wanted->kind || at->index != wanted->index ||
                  at->threads != wanted->threads || sf_operation_is_inherited(&at->operation)))
        at = at->next;
    return at;
}

int sf_operation_share(enum slotfeed_device kind, int index, unsigned threads,
                       struct sf_operation **out, struct sf_error *err)
{
    bool is_cpu = kind == SLOTFEED_DEVICE_CPU;
    const struct shared_operation wanted = { .kind = kind,
                                             .index = is_cpu ? 0 : index,
                                             .threads = is_cpu ? threads : 0,
                                             .next = shared_operations };
    struct shared_operation *found = find_shared(&wanted);
    if (found) {
        *out = &found->operation;
        return 0;
    }
    struct shared_operation *own = malloc(sizeof *own);
    if (!own)
        return sf_fail_memory(err);
    *own = wanted;
    int rc = sf_operation_open(&own->operation, kind, index, threads, err);
    while (rc == 0 && !found && !atomic_compare_exchange_weak(&shared_operations, &own->next, own))
        found = find_shared(own);
    *out = found ? &found->operation : rc == 0 ? &own->operation : NULL;
    if (rc < 0 || found) {
        sf_operation_close(&own->operation);
        free(own);
    }
    return rc;
}

bool sf_operation_is_inherited(const struct sf_operation *operation)
{
    return __atomic_load_n(&operation->fork_generation, __ATOMIC_ACQUIRE) != sf_fork_generation();
}

bool sf_operation_adopt(struct sf_operation *operation)
{
    sf_process_lock();
    if (sf_operation_is_inherited(operation) && operation->device.id.kind == SF_DEVICE_CPU &&
        pthread_mutex_trylock(&operation->lock) == 0) {
        operation->device.threads = NULL;
        operation->device.processors = 1;
        __atomic_store_n(&operation->fork_generation, sf_fork_generation(), __ATOMIC_RELEASE);
        pthread_mutex_unlock(&operation->lock);
    }
    sf_process_unlock();
    return !sf_operation_is_inherited(operation);
}

int sf_take_turn(struct sf_operation *operation, struct sf_stream *stream, struct sf_error *err)
{
    pthread_mutex_lock(&operation->lock);
    return sf_stream_follow(&operation->device, stream, operation->done, err);
}

int sf_end_turn(struct sf_operation *operation, struct sf_stream *stream, int rc,
                struct sf_error *err)
{
    struct sf_error later;
    int recorded =
        sf_event_record(&operation->device, operation->done, stream, rc < 0 ? &later : err);
    pthread_mutex_unlock(&operation->lock);
    return rc < 0 ? rc : recorded;
}

static int check_array(const char *name, const void *array, size_t alignment, struct sf_error *err)
{
    if (!array)
        return sf_fail(err, -EINVAL, "%s is NULL", name);
    if ((uintptr_t)array % alignment)
        return sf_fail(err, -EINVAL, "%s is not aligned to %zu bytes", name, alignment);
    return 0;
}

int sf_check_key_count(size_t count, uint64_t most, struct sf_error *err)
{
    if (count > most)
        return sf_fail(err, -EINVAL, "a call has %zu keys, but can have at most %" PRIu64, count,
                       most);
    return 0;
}

int sf_scratch_for_keys(struct sf_operation *operation, struct sf_stream *stream, size_t count,
                        size_t bytes, void **out, struct sf_error *err)
{
    int rc = sf_stream_alloc(&operation->device, stream, bytes, out, err);
    if (rc == -ENOMEM)
        return sf_fail(err, rc, "there is no room on the %s for the %s that %zu keys need",
                       operation->device.name, sf_size_text(bytes).text, count);
    return rc;
}

int sf_reach_argument(struct sf_operation *operation, const char *name, void *pointer,
                      uint64_t count, size_t alignment, struct sf_error *err)
{
    void **array = pointer;
    if (count == 0)
        return 0;
    int rc = check_array(name, *array, alignment, err);
    if (rc < 0)
        return rc;
    if (sf_reach(&operation->device, *array, array, err) < 0)
        return sf_fail(err, err->code, "%s: %s", name, err->message);
    return 0;
}

int sf_host_integers(const char *name, struct slotfeed_integers given, uint64_t count,
                     struct sf_integers *out, struct sf_error *err)
{
    *out = (struct sf_integers){ given.values, given.dtype == SLOTFEED_INT64 };
    if (count && !out->are_wide && given.dtype != SLOTFEED_INT32)
        return sf_fail(err, -EINVAL, "the dtype of %s must be SLOTFEED_INT32 or _INT64", name);
    return count ? check_array(name, out->values, sf_integer_bytes(*out), err) : 0;
}

int sf_reach_integers(struct sf_operation *operation, const char *name,
                      struct slotfeed_integers given, uint64_t count, struct sf_integers *out,
                      struct sf_error *err)
{
    int rc = sf_host_integers(name, given, count, out, err);
    return rc < 0 ? rc : sf_reach_argument(operation, name, &out->values, count, 1, err);
}
