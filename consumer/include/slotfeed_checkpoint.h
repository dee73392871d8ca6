/*
 * Saving and loading libslotfeed's sparse tables: checkpoints, and Paddle's text form.
 *
 * Errors are as in slotfeed.h; a damaged file is -EBADMSG. Other calls on a table wait while it is
 * saved or loaded. docs/checkpoints.md gives the formats.
 */
#ifndef SLOTFEED_CHECKPOINT_H
#define SLOTFEED_CHECKPOINT_H

#include "slotfeed_table.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The ranks that divide a table; NULL stands for one. All make the same call, with paths that lead
 * to the same place, and it fails on all if it fails on one.
 */
struct slotfeed_ranks {
    uint32_t rank, world;
    /* As MPI_Allgather: fills `all` with every rank's `bytes` in turn. Returns 0 or -errno. */
    int (*gather)(void *context, const void *mine, size_t bytes, void *all);
    void *context;
};

enum slotfeed_save_mode {
    SLOTFEED_SAVE_FULL,  /* every row */
    SLOTFEED_SAVE_DELTA, /* changed rows that pass the thresholds; resets their delta scores */
    SLOTFEED_SAVE_BASE,  /* the same, changed or not, for deltas to follow */
    SLOTFEED_SAVE_DAILY, /* every row, and then ends the day */
};

/* Start from SLOTFEED_SAVE_OPTIONS_INIT. NULL stands for that. */
struct slotfeed_save_options {
    size_t size; /* of this struct, so that it can grow */
    enum slotfeed_save_mode mode;
    struct slotfeed_table_filter thresholds; /* of a delta or a base */
    const char *note; /* up to 1 MiB to keep in a checkpoint, such as a reader's position */
    uint32_t shards;  /* how many files Paddle's text has: its shard_num */
    bool compress;    /* Paddle's text, with gzip */
};

#define SLOTFEED_SAVE_OPTIONS_INIT                                                                 \
    {                                                                                              \
        .size = sizeof(struct slotfeed_save_options), .thresholds = { 1.5, 0.25, 16 }, .shards = 1 \
    }

/*
 * Writes one file, which appears whole or not at all. It replaces only a checkpoint or an empty
 * file. The table changes, as the mode says, once the file is safely in place.
 */
SLOTFEED_API int slotfeed_table_save(struct slotfeed_table *table, const char *path,
                                     const struct slotfeed_save_options *options,
                                     const struct slotfeed_ranks *ranks,
                                     struct slotfeed_error *err);

/* Makes a table as `options` say, but with the checkpoint's rules, and this rank's rows. */
SLOTFEED_API int slotfeed_table_open(const char *path, const struct slotfeed_table_options *options,
                                     const struct slotfeed_ranks *ranks,
                                     struct slotfeed_table **out, struct slotfeed_error *err);

/*
 * Replaces a table's rows and rules; its optimizer, widths and padding must be the same. A file
 * that is refused leaves the table as it was, here and below.
 */
SLOTFEED_API int slotfeed_table_load(struct slotfeed_table *table, const char *path,
                                     const struct slotfeed_ranks *ranks,
                                     struct slotfeed_error *err);

/* -ESTALE unless the delta follows the checkpoint that the table last loaded, applied or saved. */
SLOTFEED_API int slotfeed_table_apply_delta(struct slotfeed_table *table, const char *path,
                                            const struct slotfeed_ranks *ranks,
                                            struct slotfeed_error *err);

struct slotfeed_checkpoint_info {
    uint32_t version;
    enum slotfeed_save_mode mode;
    bool is_whole;  /* it can be loaded by itself, unlike most deltas */
    uint32_t world; /* that saved it */
    uint64_t rows;
    uint64_t id;
    uint64_t follows[2]; /* for a delta: a base or delta, and a full checkpoint; 0 for none */
    struct slotfeed_table_rules rules;
    const char *note; /* empty if there is none */
};

/* Reads the head, or with `verify` every byte. The caller free()s *out. */
SLOTFEED_API int slotfeed_checkpoint_describe(const char *path, bool verify,
                                              struct slotfeed_checkpoint_info **out,
                                              struct slotfeed_error *err);

/* Writes a folder of part files, which appears whole or not at all, and replaces nothing. */
SLOTFEED_API int slotfeed_table_export_paddle(struct slotfeed_table *table, const char *path,
                                              const struct slotfeed_save_options *options,
                                              const struct slotfeed_ranks *ranks,
                                              struct slotfeed_error *err);

/* Stores the rows of a file, or of a folder's part files, over any that their keys have. */
SLOTFEED_API int slotfeed_table_import_paddle(struct slotfeed_table *table, const char *path,
                                              const struct slotfeed_ranks *ranks,
                                              struct slotfeed_error *err);

#ifdef __cplusplus
}
#endif
#endif
