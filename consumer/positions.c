#include "consumer/positions.h"

#include <inttypes.h>
#include <string.h>

#include "base/sizes.h"
#include "consumer/reader.h"

_Static_assert(sizeof(struct slotfeed_position) == SF_POSITION_TEXT_BYTES, "one holds the other");

struct sf_position sf_position_at(const struct sf_position *start, struct sf_progress progress)
{
    struct sf_position position = *start;
    position.progress = progress;
    if (progress.epoch != start->progress.epoch) {
        position.stretch_count = 0;
        memset(position.stretches, 0, sizeof position.stretches);
    }
    return position;
}

void sf_write_position(const struct sf_position *start, struct sf_progress progress, uint64_t skip,
                       struct slotfeed_position *out)
{
    /* Only reading would tell the window and row there, so the batch's index has to do. */
    if (skip > 0)
        progress = (struct sf_progress){
            .epoch = progress.epoch,
            .batch = progress.batch + sf_min(skip, UINT64_MAX - progress.batch),
        };
    struct sf_position position = sf_position_at(start, progress);
    sf_position_to_text(&position, out->text);
}

void slotfeed_reader_position(const struct slotfeed_reader *reader, struct slotfeed_position *out)
{
    sf_write_position(&reader->start->position, reader->progress, reader->skip, out);
}

void sf_reader_previous_position(const struct slotfeed_reader *reader,
                                 struct slotfeed_position *out)
{
    sf_write_position(&reader->start->position, reader->previous, 0, out);
}

void slotfeed_batch_position(const struct slotfeed_batch *batch, struct slotfeed_position *out)
{
    sf_write_position(batch->start, sf_progress_after(batch->entry), 0, out);
}

int slotfeed_position_read(const char *position, uint64_t *epoch, uint64_t *batch,
                           struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_position fields;
    int rc = sf_position_from_text(position, &fields, &failure);
    if (rc == 0 && epoch)
        *epoch = fields.progress.epoch;
    if (rc == 0 && batch)
        *batch = fields.progress.batch;
    return sf_report(rc, &failure, err);
}

static int compare(const struct sf_position *ours, const struct sf_position *theirs,
                   struct sf_error *err)
{
    const char *setting = sf_identity_difference(&ours->identity, &theirs->identity);
    if (setting)
        return sf_fail(err, -EINVAL, "the ranks differ in `%s`", setting);
    const struct {
        const char *name;
        uint64_t ours;
        uint64_t theirs;
    } numbers[] = {
        { "world", ours->world, theirs->world },
        { "batch_size", ours->batch_size, theirs->batch_size },
        { "epoch", ours->progress.epoch, theirs->progress.epoch },
        { "batch", ours->progress.batch, theirs->progress.batch },
    };
    for (size_t i = 0; i < SF_COUNT_OF(numbers); i++)
        if (numbers[i].ours != numbers[i].theirs)
            return sf_fail(err, -EINVAL,
                           "the ranks differ in `%s`: %" PRIu64 " here, %" PRIu64 " there",
                           numbers[i].name, numbers[i].ours, numbers[i].theirs);
    if (memcmp(ours->stretches, theirs->stretches, sizeof ours->stretches) != 0)
        return sf_fail(err, -EINVAL,
                       "the ranks differ in the `world` or `batch_size` that began this epoch");
    return 0;
}

int slotfeed_position_compare(const char *ours, const char *theirs, struct slotfeed_error *err)
{
    struct sf_error failure;
    struct sf_position our_fields;
    struct sf_position their_fields;
    int rc = sf_position_from_text(ours, &our_fields, &failure);
    if (rc == 0)
        rc = sf_position_from_text(theirs, &their_fields, &failure);
    if (rc == 0)
        rc = compare(&our_fields, &their_fields, &failure);
    return sf_report(rc, &failure, err);
}
