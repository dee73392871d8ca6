/* A checkpoint's head, and where the rest lies. docs/checkpoints.md defines the format. */
#ifndef SF_CONSUMER_CHECKPOINT_FORMAT_H
#define SF_CONSUMER_CHECKPOINT_FORMAT_H

#include "consumer/checkpoint/piece.h"
#include "consumer/table/history.h"
#include "slotfeed_checkpoint.h"

#define SF_CHECKPOINT_MAGIC "\x89slotfeed table\n"

enum {
    SF_CHECKPOINT_VERSION = 1,
    SF_MAGIC_BYTES = sizeof SF_CHECKPOINT_MAGIC - 1,
    SF_MOST_NOTE_BYTES = 1 << 20,
    /* So that no two machines write to one page. */
    SF_PART_ALIGNMENT = 1 << 16,
};

/* One rank's rows. */
struct sf_part {
    uint64_t bytes, rows;
    uint64_t checksum; /* its last block's, which covers those before */
};

struct sf_head {
    uint64_t id; /* its checksum, which covers the parts' */
    enum slotfeed_save_mode mode;
    bool is_whole;
    uint64_t link, full, day;
    uint32_t since_link;
    struct slotfeed_table_rules rules;
    const char *note;
    uint32_t world;
    struct sf_part *parts;
    void *memory; /* of a head that was read */
};

static inline bool sf_mode_resets_scores(enum slotfeed_save_mode mode)
{
    return mode == SLOTFEED_SAVE_DELTA || mode == SLOTFEED_SAVE_BASE;
}

/* Of a table that has just been saved as this checkpoint, or loaded from it. */
static inline struct sf_history sf_history_at(const struct sf_head *head)
{
    if (sf_mode_resets_scores(head->mode))
        return (struct sf_history){ .link = head->id, .day = head->day };
    return (struct sf_history){ head->link, head->id, head->day, head->since_link, 0 };
}

uint64_t sf_head_bytes(const struct sf_head *head);
/* Fills sf_head_bytes() at `out`, and sets the id. */
void sf_head_encode(struct sf_head *head, void *out);

/* Also checks the file's size. Free the head even on failure. */
int sf_head_read(int fd, const char *path, struct sf_head *head, struct sf_error *err);
void sf_head_free(struct sf_head *head);

/* Needs the sizes of the parts before it. */
uint64_t sf_part_start(const struct sf_head *head, uint32_t part);
uint64_t sf_checkpoint_bytes(const struct sf_head *head);

uint64_t sf_block_checksum(const struct sf_block_head *block, uint64_t previous);
uint64_t sf_rules_checksum(const struct slotfeed_table_rules *rules);

/* Whether bytes at the start of a file are a checkpoint's, however few. */
bool sf_starts_checkpoint(const void *bytes, size_t count);

/* Reads all of `bytes`, or fails. */
int sf_read_exactly(int fd, const char *path, void *to, size_t bytes, uint64_t offset,
                    struct sf_error *err);

#endif
