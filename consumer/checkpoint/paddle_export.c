/*
 * Writes Paddle's text. Shard s holds the keys that leave s when divided by the number of shards,
 * which all ranks have some of: each writes a file for each shard, and these are then joined.
 */
#include <dirent.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "consumer/checkpoint/draft.h"
#include "consumer/checkpoint/paddle_line.h"
#include "consumer/checkpoint/selection.h"

enum { TASKS = 64, TASK_ROW_BYTES = SF_PIECE_BYTES / TASKS };

struct text {
    char *bytes; /* NULL after a failure */
    size_t length;
};

struct exporting {
    const struct slotfeed_save_options *options;
    struct sf_team *team;
    struct sf_selection selection;
    size_t *shard_ends; /* in the selection's keys */
    struct sf_draft draft;
    struct sf_piece piece;
    struct sf_threads *threads;
    locale_t plain; /* the trainer's own may write 0,5 */
    size_t tasks;
    struct text texts[TASKS];
};

/* One gzip member. Members that follow each other are a gzip file. */
static struct text compress(struct text text)
{
    struct packer {
        struct isal_zstream stream;
        uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
    } *packer = malloc(sizeof *packer);
    size_t room = text.length + text.length / 8 + SF_KIB;
    struct text packed = { packer ? malloc(room) : NULL, 0 };
    if (packed.bytes) {
        struct isal_zstream *stream = &packer->stream;
        isal_deflate_stateless_init(stream);
        stream->gzip_flag = IGZIP_GZIP;
        stream->level = 1;
        stream->level_buf = packer->tables;
        stream->level_buf_size = sizeof packer->tables;
        stream->next_in = (uint8_t *)text.bytes;
        stream->avail_in = (uint32_t)text.length;
        stream->next_out = (uint8_t *)packed.bytes;
        stream->avail_out = (uint32_t)room;
        stream->end_of_stream = 1;
        if (isal_deflate_stateless(stream) != COMP_OK) {
            free(packed.bytes);
            packed.bytes = NULL;
        }
        packed.length = stream->total_out;
    }
    free(packer);
    free(text.bytes);
    return packed;
}

static void print_share(void *context, size_t task)
{
    struct exporting *exporting = context;
    struct text *text = &exporting->texts[task];
    *text = (struct text){ 0 };
    FILE *out = open_memstream(&text->bytes, &text->length);
    if (!out)
        return;
    locale_t own = uselocale(exporting->plain);
    size_t count = exporting->piece.rows.count, tasks = exporting->tasks;
    for (size_t row = count * task / tasks; row < count * (task + 1) / tasks; row++)
        sf_paddle_print(out, &exporting->piece, row);
    uselocale(own);
    bool has_failed = ferror(out);
    if (fclose(out) != 0 || has_failed) {
        free(text->bytes);
        text->bytes = NULL;
    }
    if (text->bytes && exporting->selection.options.compress)
        *text = compress(*text);
}

static int write_piece(struct exporting *exporting, int fd, struct sf_error *err)
{
    const struct sf_row_form *form = exporting->piece.form;
    uint64_t bytes = exporting->piece.rows.count * sf_packed_row_bytes(form, form->widest);
    exporting->tasks = sf_clamp(sf_divide_up(bytes, TASK_ROW_BYTES), 1, TASKS);
    sf_threads_run(exporting->threads, exporting->tasks, print_share, exporting);
    int rc = 0;
    for (size_t task = 0; task < exporting->tasks; task++) {
        const struct text *text = &exporting->texts[task];
        if (rc == 0)
            rc = text->bytes ? sf_draft_write(&exporting->draft, fd, text->bytes, text->length, err)
                             : sf_fail_memory(err);
        free(text->bytes);
    }
    return rc;
}

/* Rank 0's files are the result, and the others' are appended to them. */
static int open_shard(const struct exporting *exporting, uint32_t rank, uint32_t shard, int flags)
{
    char name[64];
    snprintf(name, sizeof name, "%s/part-%03u-%05u%s", rank == 0 ? SF_DRAFT_RESULT : ".", rank,
             shard, exporting->selection.options.compress ? ".gz" : "");
    return openat(exporting->draft.fd, name, flags | O_CLOEXEC, 0666);
}

static int write_shard(struct exporting *exporting, uint32_t shard, struct sf_error *err)
{
    int fd = open_shard(exporting, exporting->team->ranks.rank, shard, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return sf_draft_fail(&exporting->draft, err);
    size_t at = shard ? exporting->shard_ends[shard - 1] : 0, end = exporting->shard_ends[shard];
    int rc;
    do { /* at least once, since an empty file is no gzip file */
        rc = sf_piece_fetch(&exporting->piece, exporting->team->table,
                            exporting->selection.keys + at, end - at, err);
        rc = rc < 0 ? rc : write_piece(exporting, fd, err);
        at += exporting->piece.rows.count;
    } while (rc == 0 && at < end);
    return sf_draft_finish(&exporting->draft, fd, rc, err);
}

static int append_shard(const struct exporting *exporting, int to, uint32_t rank, uint32_t shard,
                        struct sf_error *err)
{
    int from = open_shard(exporting, rank, shard, O_RDONLY);
    ssize_t sent = from < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, SF_GIB);
    int rc = sent < 0 ? sf_draft_fail(&exporting->draft, err) : 0;
    if (from >= 0)
        close(from);
    return rc;
}

static int join_shard(const struct exporting *exporting, uint32_t shard, struct sf_error *err)
{
    int fd = open_shard(exporting, 0, shard, O_WRONLY);
    int rc = fd < 0 || lseek(fd, 0, SEEK_END) < 0 ? sf_draft_fail(&exporting->draft, err) : 0;
    for (uint32_t rank = 1; rc == 0 && rank < exporting->team->ranks.world; rank++)
        rc = append_shard(exporting, fd, rank, shard, err);
    return sf_draft_finish(&exporting->draft, fd, rc, err);
}

static int write_shards(struct exporting *exporting, struct sf_error *err)
{
    const struct slotfeed_ranks *ranks = &exporting->team->ranks;
    uint32_t shards = exporting->selection.options.shards;
    int rc = 0;
    if (ranks->rank == 0 && mkdirat(exporting->draft.fd, SF_DRAFT_RESULT, 0777) < 0)
        rc = sf_draft_fail(&exporting->draft, err);
    for (uint32_t shard = 0; rc == 0 && shard < shards; shard++)
        rc = write_shard(exporting, shard, err);
    if ((rc = sf_team_agree(exporting->team, rc, err)) < 0 || ranks->world == 1)
        return rc;
    for (uint32_t shard = ranks->rank; rc == 0 && shard < shards; shard += ranks->world)
        rc = join_shard(exporting, shard, err);
    return sf_team_agree(exporting->team, rc, err);
}

static int group_by_shard(struct exporting *exporting, struct sf_error *err)
{
    struct sf_selection *selection = &exporting->selection;
    uint32_t shards = selection->options.shards;
    size_t *places = exporting->shard_ends = calloc(shards + 1, sizeof *places);
    int64_t *grouped = malloc((selection->count + 1) * sizeof *grouped);
    if (!places || !grouped) {
        free(grouped);
        return sf_fail_memory(err);
    }
    for (size_t i = 0; i < selection->count; i++)
        places[(uint64_t)selection->keys[i] % shards + 1]++;
    for (uint32_t shard = 0; shard < shards; shard++)
        places[shard + 1] += places[shard];
    for (size_t i = 0; i < selection->count; i++)
        grouped[places[(uint64_t)selection->keys[i] % shards]++] = selection->keys[i];
    free(selection->keys);
    selection->keys = grouped;
    return 0;
}

/* A rename fails on a mount point, and would leave this process in a folder that is gone. */
static bool is_in_use(DIR *folder)
{
    struct stat own, current, parent;
    if (fstat(dirfd(folder), &own) < 0)
        return false;
    return (stat(".", &current) == 0 && current.st_dev == own.st_dev &&
            current.st_ino == own.st_ino) ||
           (fstatat(dirfd(folder), "..", &parent, 0) == 0 && parent.st_dev != own.st_dev);
}

static int check_destination(const struct sf_draft *draft, struct sf_error *err)
{
    DIR *folder = opendir(draft->path);
    if (!folder && errno != ENOTDIR)
        return errno == ENOENT ? 0 : sf_draft_fail(draft, err);
    bool is_taken = !folder;
    for (const struct dirent *entry; !is_taken && (entry = readdir(folder));)
        is_taken = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    bool is_busy = folder && is_in_use(folder);
    if (folder)
        closedir(folder);
    if (is_busy)
        return sf_fail(err, -EBUSY,
                       "%s is the current folder or a mount point; name a new folder within it",
                       draft->path);
    return is_taken
               ? sf_fail(err, -EEXIST,
                         "%s exists, and an export replaces nothing; name a new or empty folder",
                         draft->path)
               : 0;
}

static int set_up(struct exporting *exporting, struct sf_error *err)
{
    struct sf_team *team = exporting->team;
    exporting->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    int rc = exporting->plain ? 0 : sf_fail_memory(err);
    if (rc == 0 && team->ranks.rank == 0)
        rc = check_destination(&exporting->draft, err);
    rc = rc < 0 ? rc : sf_selection_list(&exporting->selection, team, false, err);
    rc = rc < 0 ? rc : group_by_shard(exporting, err);
    rc = rc < 0 ? rc : sf_piece_init(&exporting->piece, &exporting->selection.form, err);
    return rc < 0
               ? rc
               : sf_threads_create(sf_usable_cpus(SF_MOST_TEXT_THREADS), &exporting->threads, err);
}

static int publish(struct sf_draft *draft, struct sf_error *err)
{
    int fd = openat(draft->fd, SF_DRAFT_RESULT, O_RDONLY | O_CLOEXEC);
    int rc = sf_draft_finish(draft, fd, fd < 0 ? sf_draft_fail(draft, err) : 0, err);
    return rc < 0 ? rc : sf_draft_publish(draft, err);
}

static int export(struct sf_team *team, void *context, struct sf_error *err)
{
    struct exporting *exporting = context;
    exporting->team = team;
    int rc = sf_selection_begin(&exporting->selection, team, exporting->options, err);
    rc = rc < 0 ? rc : sf_team_agree(team, set_up(exporting, err), err);
    rc = rc < 0 ? rc : sf_draft_open(&exporting->draft, team, err);
    rc = rc < 0 ? rc : write_shards(exporting, err);
    if (rc == 0)
        rc = sf_team_agree(team, team->ranks.rank == 0 ? publish(&exporting->draft, err) : 0, err);
    sf_draft_close(&exporting->draft);
    return rc < 0 ? rc
                  : sf_team_agree(team, sf_selection_settle(&exporting->selection, team, err), err);
}

int slotfeed_table_export_paddle(struct slotfeed_table *table, const char *path,
                                 const struct slotfeed_save_options *options,
                                 const struct slotfeed_ranks *ranks, struct slotfeed_error *err)
{
    struct exporting exporting = { .options = options, .draft = SF_DRAFT_INIT(path) };
    int rc = sf_team_run(table, ranks, export, &exporting, err);
    if (exporting.plain)
        freelocale(exporting.plain);
    sf_threads_destroy(exporting.threads);
    sf_piece_free(&exporting.piece);
    free(exporting.shard_ends);
    free(exporting.selection.keys);
    return rc;
}
