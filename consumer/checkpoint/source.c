#include "consumer/checkpoint/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "consumer/checkpoint/relay.h"
#include "consumer/checkpoint/team.h"
#include "consumer/reader.h"
#include "kernels/table/owner.h"

int sf_source_open(struct sf_source *source, const char *path, struct sf_error *err)
{
    /* Without O_NONBLOCK, a pipe would be waited for. */
    *source =
        (struct sf_source){ .path = path, .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
    if (source->fd < 0)
        return sf_fail_errno(err, "cannot read %s", path);
    posix_fadvise(source->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    int rc = sf_head_read(source->fd, path, &source->head, err);
    if (rc == 0)
        sf_row_form_init(&source->form, &source->head.rules);
    return rc;
}

void sf_source_close(struct sf_source *source)
{
    if (source->fd >= 0)
        close(source->fd);
    sf_head_free(&source->head);
}

struct reading {
    const struct sf_source *source;
    uint32_t rank, world;
    struct slotfeed_table *table;
    uint32_t part, end_part;
    uint64_t offset;
    struct sf_part seen;
};

static int fail_here(const struct reading *reading, const char *cause, struct sf_error *err)
{
    return sf_fail(err, -EBADMSG, "%s is damaged, in the block at byte %" PRIu64 ": %s",
                   reading->source->path, reading->offset, cause);
}

static int read_here(const struct reading *reading, void *to, size_t bytes, size_t skipped,
                     struct sf_error *err)
{
    const struct sf_source *source = reading->source;
    return sf_read_exactly(source->fd, source->path, to, bytes, reading->offset + skipped, err);
}

static int end_part(struct reading *reading, void *scratch, struct sf_error *err)
{
    const struct sf_head *head = &reading->source->head;
    if (memcmp(&reading->seen, &head->parts[reading->part], sizeof reading->seen) != 0)
        return sf_fail(err, -EBADMSG, "%s is damaged: part %u is not the one that its head lists",
                       reading->source->path, reading->part);
    reading->seen = (struct sf_part){ 0 };
    if (++reading->part == head->world)
        return 0;
    size_t padding = sf_round_up(reading->offset, SF_PART_ALIGNMENT) - reading->offset;
    int rc = read_here(reading, scratch, padding, 0, err);
    for (size_t i = 0; rc == 0 && i < padding; i++)
        if (((const char *)scratch)[i])
            return sf_fail(err, -EBADMSG, "%s is damaged: byte %" PRIu64 " should be 0",
                           reading->source->path, reading->offset + i);
    reading->offset += padding;
    return rc;
}

static int read_block(struct reading *reading, struct sf_piece *piece, struct sf_error *err)
{
    struct sf_block_head *block = piece->head;
    struct sf_part *seen = &reading->seen;
    uint64_t left = reading->source->head.parts[reading->part].bytes - seen->bytes;
    int rc = read_here(reading, block, sizeof *block, 0, err);
    if (rc < 0)
        return rc;
    size_t bytes = sizeof *block + block->bytes;
    if (!sf_piece_can_hold(piece) || bytes > left)
        return fail_here(reading, "its size is impossible", err);
    if ((rc = read_here(reading, block + 1, block->bytes, sizeof *block, err)) < 0)
        return rc;
    if (block->checksum != sf_block_checksum(block, seen->checksum))
        return fail_here(reading, "its checksum is wrong", err);
    if (!sf_piece_unpack(piece))
        return fail_here(reading, "its rows are impossible", err);
    *seen = (struct sf_part){ seen->bytes + bytes, seen->rows + block->rows, block->checksum };
    reading->offset += bytes;
    return 0;
}

static int read_piece(void *context, struct sf_piece *piece, struct sf_error *err)
{
    struct reading *reading = context;
    const struct sf_part *parts = reading->source->head.parts;
    int rc = 0;
    piece->rows.count = 0;
    while (rc == 0 && reading->part < reading->end_part &&
           reading->seen.bytes == parts[reading->part].bytes)
        rc = end_part(reading, piece->head, err);
    if (rc < 0 || reading->part == reading->end_part)
        return rc;
    rc = read_block(reading, piece, err);
    for (size_t i = 0; rc == 0 && reading->world > 1 && i < piece->rows.count; i++)
        if (sf_owner_of((uint64_t)piece->keys[i], reading->world) != reading->rank)
            piece->rows.widths[i] = -1;
    return rc;
}

static int store_piece(void *context, struct sf_piece *piece, struct sf_error *err)
{
    struct slotfeed_table *table = ((struct reading *)context)->table;
    return table ? sf_table_call(err, slotfeed_table_set_rows, table, &piece->rows) : 0;
}

int sf_source_read(const struct sf_source *source, uint32_t rank, uint32_t world,
                   struct slotfeed_table *table, struct sf_error *err)
{
    /* Ranks own equal runs of one hash, so only the parts whose runs overlap ours matter. */
    uint64_t parts = source->head.world;
    struct reading reading = { .source = source,
                               .rank = rank,
                               .world = world,
                               .table = table,
                               .part = (uint32_t)(rank * parts / world),
                               .end_part = (uint32_t)sf_divide_up((rank + 1) * parts, world) };
    reading.offset = sf_part_start(&source->head, reading.part);
    return sf_relay(&source->form, SF_TO_TABLE, store_piece, read_piece, &reading, err);
}

static struct slotfeed_checkpoint_info *describe(const struct sf_head *head)
{
    struct slotfeed_checkpoint_info *info;
    size_t slot_bytes = head->rules.slot_count * sizeof *head->rules.slots;
    size_t note_bytes = strlen(head->note) + 1;
    if (!(info = malloc(sizeof *info + slot_bytes + note_bytes)))
        return NULL;
    bool is_delta = head->mode == SLOTFEED_SAVE_DELTA;
    *info = (struct slotfeed_checkpoint_info){
        .version = SF_CHECKPOINT_VERSION,
        .mode = head->mode,
        .is_whole = head->is_whole,
        .world = head->world,
        .id = head->id,
        .follows = { is_delta ? head->link : 0, head->full },
        .rules = head->rules,
        .note = memcpy((char *)(info + 1) + slot_bytes, head->note, note_bytes),
    };
    info->rules.slots = memcpy(info + 1, head->rules.slots, slot_bytes);
    for (uint32_t part = 0; part < head->world; part++)
        info->rows += head->parts[part].rows;
    return info;
}

int slotfeed_checkpoint_describe(const char *path, bool verify,
                                 struct slotfeed_checkpoint_info **out, struct slotfeed_error *err)
{
    struct sf_source source;
    struct sf_error failure;
    *out = NULL;
    int rc = sf_source_open(&source, path, &failure);
    if (rc == 0 && verify)
        rc = sf_source_read(&source, 0, 1, NULL, &failure);
    if (rc == 0 && !(*out = describe(&source.head)))
        rc = sf_fail_memory(&failure);
    sf_source_close(&source);
    return sf_report(rc, &failure, err);
}
