/* Columns that Hive, Spark and pyarrow keep in the names of folders, as in day=3/part-0.parquet. */
#ifndef SF_PRODUCER_PARQUET_PARTITION_H
#define SF_PRODUCER_PARQUET_PARTITION_H

#include <limits.h>

#include "kernels/parse/bytes.h"

struct sf_partition {
    char name[NAME_MAX + 1];
    char value[NAME_MAX + 1 + SF_TEXT_PADDING]; /* empty for a null */
};

/* Takes the next such folder off the front of a file's path. False when there is none. */
bool sf_partition_next(const char **path, struct sf_partition *out);
/* The innermost of that name, in any letter case. */
bool sf_partition_find(const char *path, const char *name, struct sf_partition *out);

#endif
