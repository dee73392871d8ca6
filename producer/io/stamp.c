#include "producer/io/stamp.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

/* -1 where there is none. */
static long version_at(const struct sf_stamp *stamp, size_t at)
{
    char text[sizeof stamp->text + 1] = "";
    memcpy(text, stamp->text, sizeof stamp->text);
    size_t digits = strspn(text + at, "0123456789");
    return digits > 0 && text[at + digits] == '\n' ? strtol(text + at, NULL, 10) : -1;
}

int sf_stamp_check(const struct sf_stamp *found, const struct sf_stamp *expected, const char *path,
                   struct sf_error *err)
{
    if (memcmp(found, expected, sizeof *found) == 0)
        return 0;
    const char *space = memrchr(expected->text, ' ', sizeof expected->text);
    size_t kind_bytes = (size_t)(space + 1 - expected->text);
    long theirs = version_at(found, kind_bytes);
    long ours = version_at(expected, kind_bytes);
    if (memcmp(found, expected, kind_bytes) != 0 || theirs < 0 || theirs == ours)
        return sf_fail_damaged(path, err);
    return sf_fail(err, -EPROTO,
                   "%s has version %ld, but slotfeed " SF_VERSION " reads version %ld", path,
                   theirs, ours);
}

int sf_fail_damaged(const char *path, struct sf_error *err)
{
    return sf_fail(err, -EBADMSG, "%s is damaged", path);
}

void sf_warn_of_rebuilding(const struct sf_error *reason)
{
    sf_log(SF_LOG_WARNING, "%s; making it again", reason->message);
}
