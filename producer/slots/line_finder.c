#include "producer/slots/line_finder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

struct sf_line_finder {
    const struct sf_file *file;
    uint64_t offset;
    int doorbell;
    pthread_t thread;
    atomic_bool cancelled;
    atomic_bool done;
    struct sf_error result;
};

static void *find_line(void *argument)
{
    struct sf_line_finder *finder = argument;
    struct sf_error *result = &finder->result;
    uint64_t line = 0;
    if (sf_file_line_number(finder->file, finder->offset, &finder->cancelled, &line, result) == 0)
        sf_error_set(result, result->code, "%s:%" PRIu64 ": %s", finder->file->path, line,
                     result->message);
    finder->done = true;
    eventfd_write(finder->doorbell, 1);
    return NULL;
}

int sf_line_finder_start(const struct sf_file *file, const struct sf_block_fault *fault,
                         int doorbell, struct sf_line_finder **out, struct sf_error *err)
{
    struct sf_line_finder *finder = calloc(1, sizeof *finder);
    if (finder) {
        finder->file = file;
        finder->offset = fault->offset;
        finder->doorbell = doorbell;
        sf_error_set(&finder->result, fault->code, "%s", fault->message);
    }
    if (!finder || pthread_create(&finder->thread, NULL, find_line, finder) != 0) {
        free(finder);
        return sf_fail(err, fault->code, "%s, at byte %" PRIu64 ": %s", file->path, fault->offset,
                       fault->message);
    }
    *out = finder;
    return 0;
}

const struct sf_error *sf_line_finder_result(const struct sf_line_finder *finder)
{
    return finder->done ? &finder->result : NULL;
}

void sf_line_finder_destroy(struct sf_line_finder *finder)
{
    if (!finder)
        return;
    finder->cancelled = true;
    pthread_join(finder->thread, NULL);
    free(finder);
}
