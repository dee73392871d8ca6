/* Rows of bytes, picked by keys. No call waits for its stream. */
#ifndef SF_KERNELS_ROWS_H
#define SF_KERNELS_ROWS_H

#include "base/sizes.h"
#include "kernels/device/device.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SF_MOST_ROW_BYTES SF_GIB

/* A count that the host may know only a bound of. */
struct sf_count {
    uint64_t most;
    const uint32_t *exact; /* in device memory; NULL if it is `most` */
};

SF_SHARED uint64_t sf_count_of(struct sf_count count)
{
    return count.exact ? sf_min(*count.exact, count.most) : count.most;
}

struct sf_keys {
    const void *values; /* in device memory */
    bool are_narrow;    /* uint32_t, not uint64_t */
    struct sf_count count;
};

SF_SHARED uint64_t sf_key_at(const struct sf_keys *keys, uint64_t i)
{
    return keys->are_narrow ? ((const uint32_t *)keys->values)[i]
                            : ((const uint64_t *)keys->values)[i];
}

/* Rows without gaps, at any alignment. A row's key is its number. */
struct sf_row_table {
    const void *rows;
    uint64_t count;
    uint64_t row_bytes;
    bool is_pinned; /* in pinned or registered host memory, not on the device */
};

/* NULL for a key past the table's end. */
SF_SHARED const uint8_t *sf_row_of(const struct sf_row_table *table, uint64_t key)
{
    return key < table->count ? (const uint8_t *)table->rows + key * table->row_bytes : NULL;
}

/* Row i of `out` becomes the row of key i, or zeros if the table has none. */
int sf_gather_rows(struct sf_device *device, struct sf_stream *stream,
                   const struct sf_row_table *table, const struct sf_keys *keys, void *out,
                   struct sf_error *err);

#ifdef __cplusplus
}
#endif
#endif
