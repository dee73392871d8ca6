/*
 * A hidden folder beside a destination, in which a file or a folder is made and then moved into
 * place. It holds a lock while its maker lives, so that the next maker can tell leftovers.
 */
#ifndef SF_CONSUMER_CHECKPOINT_DRAFT_H
#define SF_CONSUMER_CHECKPOINT_DRAFT_H

#include <limits.h>

#include "consumer/checkpoint/team.h"

/* The name, within a draft, of what will be published. */
#define SF_DRAFT_RESULT "new"

struct sf_draft {
    const char *path;      /* the destination, as the caller gave it */
    char target[PATH_MAX]; /* the same, with any link followed */
    char folder[PATH_MAX]; /* the draft itself */
    int fd;                /* of `folder` */
    int lock;              /* on rank 0 */
};

#define SF_DRAFT_INIT(destination)                                                                 \
    {                                                                                              \
        .path = (destination), .fd = -1, .lock = -1                                                \
    }

/* A step of all ranks. Rank 0 makes the draft, and the others find it. */
int sf_draft_open(struct sf_draft *draft, struct sf_team *team, struct sf_error *err);

/* For rank 0, once all that the result holds has been synced. */
int sf_draft_publish(struct sf_draft *draft, struct sf_error *err);

/* Removes what is left of it. */
void sf_draft_close(struct sf_draft *draft);

/* From errno, naming the destination. */
int sf_draft_fail(const struct sf_draft *draft, struct sf_error *err);

/* Appends to a file of the draft, and starts it on its way to the disk. */
int sf_draft_write(const struct sf_draft *draft, int fd, const void *bytes, size_t count,
                   struct sf_error *err);

/* Syncs a file unless `rc` is a failure, and closes it. Takes -1. */
int sf_draft_finish(const struct sf_draft *draft, int fd, int rc, struct sf_error *err);

#endif
