#include "producer/io/encoding.h"

#include <string.h>

#include "base/sizes.h"

#define MAGIC(text) text, sizeof(text) - 1

int sf_check_encoding(const char *path, const char *head, size_t length, struct sf_error *err)
{
    static const struct {
        size_t at;
        const char *magic;
        size_t length;
        const char *advice;
    } foreign[] = {
        { 0, MAGIC("\xff\xfe"), "is UTF-16; save it as UTF-8" },
        { 0, MAGIC("\xfe\xff"), "is UTF-16; save it as UTF-8" },
        { 0, MAGIC("\x1f\x8b"),
          "gives gzip data, not text; unless it is damaged, set `pipe_command = zcat`" },
        { 0, MAGIC("\x28\xb5\x2f\xfd"), "gives zstd data, not text; set `pipe_command = zstdcat`" },
        { 4, MAGIC("1AY&SY"), "is compressed with bzip2; set `pipe_command = bzcat`" },
        { 0, MAGIC("\3757zXZ"), "is compressed with xz; set `pipe_command = xzcat`" },
        { 0, MAGIC("PK\x03\x04"),
          "is a zip archive or a spreadsheet; unpack it, or save it as CSV" },
        { 0, MAGIC("PAR1\x15"), "is a Parquet file; set `format = parquet`" },
        { 256, MAGIC("\0ustar"),
          "is a tar archive; unpack it, or if it holds only records set `pipe_command = tar -xO`" },
    };
    for (size_t i = 0; i < SF_COUNT_OF(foreign); i++)
        if (foreign[i].at + foreign[i].length <= length &&
            memcmp(head + foreign[i].at, foreign[i].magic, foreign[i].length) == 0)
            return sf_fail(err, -EBADMSG, "%s %s", path, foreign[i].advice);
    if (length >= 4 && ((!head[0] && !head[2]) || (!head[1] && !head[3])))
        return sf_fail(err, -EBADMSG, "%s is UTF-16, or no text at all; save it as UTF-8", path);
    return 0;
}
