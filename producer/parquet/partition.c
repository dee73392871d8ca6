#include "producer/parquet/partition.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Writers escape as in a URL. */
static void unescape(const char *from, const char *end, char *to)
{
    for (; from < end; from++) {
        bool is_escape = *from == '%' && end - from > 2 && isxdigit((unsigned char)from[1]) &&
                         isxdigit((unsigned char)from[2]);
        *to++ = is_escape ? (char)strtol((char[]){ from[1], from[2], 0 }, NULL, 16) : *from;
        from += is_escape ? 2 : 0;
    }
    *to = '\0';
}

bool sf_partition_next(const char **path, struct sf_partition *out)
{
    for (const char *end; (end = strchr(*path, '/'));) {
        const char *folder = *path;
        const char *sign = memchr(folder, '=', (size_t)(end - folder));
        *path = end + 1;
        if (!sign || sign == folder || end - folder > NAME_MAX)
            continue;
        *out = (struct sf_partition){ 0 };
        unescape(folder, sign, out->name);
        unescape(sign + 1, end, out->value);
        if (strcmp(out->value, "__HIVE_DEFAULT_PARTITION__") == 0)
            *out->value = '\0';
        return true;
    }
    return false;
}

bool sf_partition_find(const char *path, const char *name, struct sf_partition *out)
{
    bool is_found = false;
    for (struct sf_partition partition; sf_partition_next(&path, &partition);) {
        if (strcasecmp(partition.name, name) == 0) {
            *out = partition;
            is_found = true;
        }
    }
    return is_found;
}
