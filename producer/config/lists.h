/* Lists: items between blanks or commas, quotes, @file, and ranges of names. */
#ifndef SF_PRODUCER_CONFIG_LISTS_H
#define SF_PRODUCER_CONFIG_LISTS_H

#include <stdbool.h>

#include "base/error.h"

struct sf_list_item {
    char *text; /* without quotes; the visitor may change it, and must copy it to keep it */
    bool was_quoted;
};

typedef int sf_list_visitor(void *context, struct sf_list_item item, struct sf_error *err);

/* Visits the items in order, up to the first failure. An @file is looked for from `folder`. */
int sf_list_each(const char *list, const char *folder, sf_list_visitor *visit, void *context,
                 struct sf_error *err);

/* Visits each name of a range such as C1..C26, or else the item itself. */
int sf_range_each(struct sf_list_item item, sf_list_visitor *visit, void *context,
                  struct sf_error *err);

#endif
