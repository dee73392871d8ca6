#include "consumer/python/native/snapshot.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/sizes.h"
#include "consumer/loans.h"
#include "consumer/tensor_extent.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sf_snapshot *planned;

void sf_snapshot_plan(struct sf_snapshot *snapshot, const struct slotfeed_batch *batch)
{
    /* A batch outside any arena is private memory already. */
    if (!batch->arena)
        return;
    pthread_mutex_lock(&lock);
    *snapshot = (struct sf_snapshot){ .next = planned, .link = &planned, .batch = batch };
    if (planned)
        planned->link = &snapshot->next;
    planned = snapshot;
    pthread_mutex_unlock(&lock);
}

void sf_snapshot_cancel(struct sf_snapshot *snapshot)
{
    pthread_mutex_lock(&lock);
    if (snapshot->link) {
        *snapshot->link = snapshot->next;
        if (snapshot->next)
            snapshot->next->link = snapshot->link;
        snapshot->link = NULL;
    }
    pthread_mutex_unlock(&lock);
}

struct addresses {
    uintptr_t start;
    uintptr_t end;
};

static void include(struct addresses *range, const struct slotfeed_tensor *tensor)
{
    if (!tensor->data)
        return;
    range->start = sf_min(range->start, (uintptr_t)tensor->data);
    range->end = sf_max(range->end, (uintptr_t)tensor->data + sf_extent_bytes(tensor));
}

static void take(struct sf_snapshot *snapshot)
{
    struct addresses range = { UINTPTR_MAX, 0 };
    struct slotfeed_tensor values, offsets, weights;
    for (size_t i = 0; slotfeed_batch_slot(snapshot->batch, i, &values, &offsets) == 0; i++) {
        include(&range, &values);
        include(&range, &offsets);
        if (slotfeed_batch_weights(snapshot->batch, i, &weights) == 0)
            include(&range, &weights);
    }
    if (slotfeed_batch_tensor(snapshot->batch, "offsets", &offsets) == 0)
        include(&range, &offsets);

    size_t page = (size_t)getpagesize();
    uintptr_t start = range.start / page * page;
    snapshot->pages = (char *)start;
    snapshot->bytes = sf_excess(sf_round_up(range.end, page), start);
    snapshot->copy =
        mmap(NULL, snapshot->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (snapshot->copy != MAP_FAILED)
        memcpy(snapshot->copy, snapshot->pages, snapshot->bytes);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (struct sf_snapshot *snapshot = planned; snapshot; snapshot = snapshot->next)
        take(snapshot);
}

static void in_parent(void)
{
    for (struct sf_snapshot *snapshot = planned; snapshot; snapshot = snapshot->next)
        if (snapshot->copy != MAP_FAILED)
            munmap(snapshot->copy, snapshot->bytes);
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    for (; planned; planned = planned->next)
        if (planned->copy != MAP_FAILED)
            mremap(planned->copy, planned->bytes, planned->bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
                   planned->pages);
    pthread_mutex_unlock(&lock);
}

void sf_snapshots_start(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
