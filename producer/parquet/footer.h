/* An open Parquet file, with the leaf that each name stands for. */
#ifndef SF_PRODUCER_PARQUET_FOOTER_H
#define SF_PRODUCER_PARQUET_FOOTER_H

#include "producer/parquet/module.h"

#define SF_NO_LEAF UINT32_MAX

struct sf_named_leaf {
    const char *name;
    uint32_t number;
};

struct sf_footer {
    const struct sf_arrow *arrow;
    struct sf_arrow_file *file;
    uint32_t leaf_count;
    struct sf_named_leaf *by_name;
};

bool sf_starts_as_parquet(int fd);

/* Takes over `fd`. The caller closes the footer whatever the outcome. */
int sf_footer_open(struct sf_footer *footer, const char *path, int fd, struct sf_error *err);
void sf_footer_close(struct sf_footer *footer);

/* How many have that name in any letter case. *leaf is the only one, or the only exact one. */
uint32_t sf_footer_find(const struct sf_footer *footer, const char *name, uint32_t *leaf);

#endif
