/* Writes a checkpoint: each rank its own part of one file, and then rank 0 the head. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sizes.h"
#include "consumer/checkpoint/draft.h"
#include "consumer/checkpoint/format.h"
#include "consumer/checkpoint/relay.h"
#include "consumer/checkpoint/selection.h"
#include "consumer/table/history.h"

struct saving {
    const struct slotfeed_save_options *options;
    struct sf_team *team;
    struct sf_selection selection;
    struct sf_history history;
    struct sf_head head;
    struct sf_draft draft;
    int fd;
    size_t fetched;
    struct sf_part written;
};

/* What has happened to one rank's rows has happened to the table. */
static int join_histories(struct saving *saving, struct sf_error *err)
{
    struct sf_team *team = saving->team;
    struct sf_history *joint = &saving->history;
    int rc = sf_team_share(team, 0, sf_table_history(team->table), sizeof *joint, err);
    if (rc < 0)
        return rc;
    *joint = *(const struct sf_history *)sf_team_news(team, 0);
    for (uint32_t rank = 1; rank < team->ranks.world; rank++) {
        const struct sf_history *theirs = sf_team_news(team, rank);
        joint->since_link |= theirs->since_link;
        joint->since_full |= theirs->since_full;
        if (theirs->link != joint->link || theirs->full != joint->full || theirs->day != joint->day)
            sf_history_note(joint, SF_EDITED);
    }
    return 0;
}

static bool can_be_followed(const struct sf_history *history)
{
    return history->link ? !(history->since_link & SF_EDITED)
                         : history->full && !(history->since_full & SF_EDITED);
}

static int plan_head(struct saving *saving, struct sf_error *err)
{
    const struct sf_history *history = &saving->history;
    enum slotfeed_save_mode mode = saving->selection.options.mode;
    bool is_delta = mode == SLOTFEED_SAVE_DELTA;
    saving->head = (struct sf_head){
        .mode = mode,
        .is_whole = !is_delta || !can_be_followed(history),
        .link = mode == SLOTFEED_SAVE_BASE ? 0 : history->link,
        .full = is_delta ? history->full : 0,
        .day = history->day,
        .since_link = history->link && !sf_mode_resets_scores(mode) ? history->since_link : 0,
        .rules = *saving->selection.form.rules,
        .note = saving->selection.options.note,
        .world = saving->team->ranks.world,
        .parts = calloc(saving->team->ranks.world, sizeof(struct sf_part)),
    };
    return saving->head.parts ? 0 : sf_fail_memory(err);
}

static bool would_orphan_delta(int fd, const char *path, const struct sf_head *delta)
{
    struct sf_head earlier;
    struct sf_error ignored;
    bool is_needed = sf_head_read(fd, path, &earlier, &ignored) == 0 &&
                     (earlier.mode != SLOTFEED_SAVE_DELTA || earlier.id == delta->link);
    sf_head_free(&earlier);
    return is_needed;
}

static int check_destination(const struct saving *saving, struct sf_error *err)
{
    const char *path = saving->draft.path;
    struct stat about;
    if (stat(path, &about) < 0)
        return errno == ENOENT ? 0 : sf_draft_fail(&saving->draft, err);
    if (!S_ISREG(about.st_mode))
        return sf_fail(err, -EEXIST, "%s is %s; a checkpoint is one file, so name that", path,
                       S_ISDIR(about.st_mode) ? "a folder" : "not a plain file");
    /* A rename would ignore that the file is read-only. */
    int fd = access(path, W_OK) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sf_draft_fail(&saving->draft, err);
    char start[SF_MAGIC_BYTES];
    size_t known = sf_min((uint64_t)about.st_size, sizeof start);
    int rc = sf_read_exactly(fd, path, start, known, 0, err);
    if (rc == 0 && !sf_starts_checkpoint(start, known))
        rc = sf_fail(err, -EEXIST,
                     "%s is not a table's checkpoint, so it will not be replaced; remove it, or "
                     "choose another name",
                     path);
    if (rc == 0 && !saving->head.is_whole && would_orphan_delta(fd, path, &saving->head))
        rc = sf_fail(err, -EEXIST,
                     "a delta will not replace %s, since it holds only what has changed; give each "
                     "delta a name of its own",
                     path);
    close(fd);
    return rc;
}

static int measure_part(const struct saving *saving, uint64_t *bytes, struct sf_error *err)
{
    const struct sf_selection *selection = &saving->selection;
    size_t step = selection->form.piece_rows;
    struct slotfeed_table_rows rows = { .widths = malloc(step * sizeof *rows.widths) };
    int rc = rows.widths ? 0 : sf_fail_memory(err);
    for (size_t at = 0; rc == 0 && at < selection->count; at += step) {
        rows.keys = selection->keys + at;
        rows.count = sf_min(step, selection->count - at);
        rc = sf_table_call(err, slotfeed_table_get_rows, saving->team->table, &rows);
        *bytes += sizeof(struct sf_block_head);
        for (size_t i = 0; rc == 0 && i < rows.count; i++)
            *bytes += sf_packed_row_bytes(&selection->form, (uint32_t)rows.widths[i]);
    }
    free(rows.widths);
    return rc;
}

/* Lists this rank's rows, and learns where in the file they go. */
static int plan(struct saving *saving, uint64_t *start, struct sf_error *err)
{
    struct sf_team *team = saving->team;
    const struct slotfeed_ranks *ranks = &team->ranks;
    int rc = plan_head(saving, err);
    if (rc == 0 && ranks->rank == 0)
        rc = check_destination(saving, err);
    rc = rc < 0 ? rc : sf_selection_list(&saving->selection, team, saving->head.is_whole, err);
    *start = ranks->rank == 0 ? sf_head_bytes(&saving->head) : 0; /* only its note is kept */
    uint64_t bytes = *start;
    if (rc == 0 && ranks->rank + 1 < ranks->world)
        rc = measure_part(saving, &bytes, err);
    rc = sf_team_share(team, rc, &bytes, sizeof bytes, err);
    for (uint32_t rank = 0; rc == 0 && rank < ranks->rank; rank++)
        *start += sf_round_up(*(const uint64_t *)sf_team_news(team, rank), SF_PART_ALIGNMENT);
    return rc;
}

static int fetch_piece(void *context, struct sf_piece *piece, struct sf_error *err)
{
    struct saving *saving = context;
    const struct sf_selection *selection = &saving->selection;
    size_t left = selection->count - saving->fetched;
    piece->rows.count = 0;
    if (left == 0)
        return 0;
    int rc =
        sf_piece_fetch(piece, saving->team->table, selection->keys + saving->fetched, left, err);
    saving->fetched += piece->rows.count;
    return rc;
}

static int write_piece(void *context, struct sf_piece *piece, struct sf_error *err)
{
    struct saving *saving = context;
    struct sf_part *part = &saving->written;
    if (sf_mode_resets_scores(saving->head.mode))
        memset(piece->rows.delta_scores, 0, piece->rows.count * sizeof(float));
    sf_piece_pack(piece);
    size_t bytes = sizeof *piece->head + piece->head->bytes;
    piece->head->checksum = part->checksum = sf_block_checksum(piece->head, part->checksum);
    part->bytes += bytes;
    part->rows += piece->rows.count;
    return sf_draft_write(&saving->draft, saving->fd, piece->head, bytes, err);
}

static int open_result(struct saving *saving, uint64_t start, struct sf_error *err)
{
    saving->fd = openat(saving->draft.fd, SF_DRAFT_RESULT, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    bool is_open = saving->fd >= 0 && lseek(saving->fd, (off_t)start, SEEK_SET) >= 0;
    return is_open ? 0 : sf_draft_fail(&saving->draft, err);
}

static int write_parts(struct saving *saving, uint64_t start, struct sf_error *err)
{
    struct sf_team *team = saving->team;
    int rc = open_result(saving, start, err);
    if (rc == 0)
        rc = sf_relay(&saving->selection.form, SF_TO_FILE, fetch_piece, write_piece, saving, err);
    rc = sf_draft_finish(&saving->draft, saving->fd, rc, err);
    rc = sf_team_share(team, rc, &saving->written, sizeof saving->written, err);
    for (uint32_t rank = 0; rc == 0 && rank < team->ranks.world; rank++)
        saving->head.parts[rank] = *(const struct sf_part *)sf_team_news(team, rank);
    return rc;
}

static int write_head(struct saving *saving, struct sf_error *err)
{
    size_t bytes = sf_head_bytes(&saving->head);
    void *encoded = malloc(bytes);
    if (!encoded)
        return sf_fail_memory(err);
    sf_head_encode(&saving->head, encoded);
    int rc = open_result(saving, 0, err);
    rc = rc < 0 ? rc : sf_draft_write(&saving->draft, saving->fd, encoded, bytes, err);
    /* The last parts may be empty. */
    if (rc == 0 && ftruncate(saving->fd, (off_t)sf_checkpoint_bytes(&saving->head)) < 0)
        rc = sf_draft_fail(&saving->draft, err);
    free(encoded);
    return sf_draft_finish(&saving->draft, saving->fd, rc, err);
}

static int publish(struct saving *saving, struct sf_error *err)
{
    int rc = 0;
    if (saving->team->ranks.rank == 0) {
        rc = write_head(saving, err);
        rc = rc < 0 ? rc : check_destination(saving, err); /* saving may have taken minutes */
        rc = rc < 0 ? rc : sf_draft_publish(&saving->draft, err);
    }
    rc = sf_team_share(saving->team, rc, &saving->head.id, sizeof saving->head.id, err);
    saving->head.id = *(const uint64_t *)sf_team_news(saving->team, 0);
    return rc;
}

static int settle(struct saving *saving, struct sf_error *err)
{
    struct sf_history *history = sf_table_history(saving->team->table);
    int rc = sf_selection_settle(&saving->selection, saving->team, err);
    if (rc == 0) {
        *history = sf_history_at(&saving->head);
        history->day += saving->head.mode == SLOTFEED_SAVE_DAILY;
    }
    return sf_team_agree(saving->team, rc, err);
}

static int save(struct sf_team *team, void *context, struct sf_error *err)
{
    struct saving *saving = context;
    saving->team = team;
    uint64_t start;
    int rc = sf_selection_begin(&saving->selection, team, saving->options, err);
    rc = rc < 0 ? rc : join_histories(saving, err);
    rc = rc < 0 ? rc : plan(saving, &start, err);
    rc = rc < 0 ? rc : sf_draft_open(&saving->draft, team, err);
    rc = rc < 0 ? rc : write_parts(saving, start, err);
    rc = rc < 0 ? rc : publish(saving, err);
    sf_draft_close(&saving->draft);
    return rc < 0 ? rc : settle(saving, err);
}

int slotfeed_table_save(struct slotfeed_table *table, const char *path,
                        const struct slotfeed_save_options *options,
                        const struct slotfeed_ranks *ranks, struct slotfeed_error *err)
{
    struct saving saving = { .options = options, .draft = SF_DRAFT_INIT(path) };
    int rc = sf_team_run(table, ranks, save, &saving, err);
    free(saving.selection.keys);
    free(saving.head.parts);
    return rc;
}
