/* What marks a file of ours: its kind and its format's version, as in "slotfeed idx 2\n". */
#ifndef SF_PRODUCER_IO_STAMP_H
#define SF_PRODUCER_IO_STAMP_H

#include "base/error.h"

struct sf_stamp {
    char text[16];
};

/* Fails with -EPROTO naming both versions, or with -EBADMSG if `found` is not of that kind. */
int sf_stamp_check(const struct sf_stamp *found, const struct sf_stamp *expected, const char *path,
                   struct sf_error *err);

/* -EBADMSG. */
int sf_fail_damaged(const char *path, struct sf_error *err);

/* Logs why a file in the cache is of no use. */
void sf_warn_of_rebuilding(const struct sf_error *reason);

#endif
