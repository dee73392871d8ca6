/* Paddle's DataFeedDesc, in protobuf text format, as a pipeline's slots and batch size. */
#ifndef SF_PRODUCER_CONFIG_FEED_DESC_H
#define SF_PRODUCER_CONFIG_FEED_DESC_H

#include "producer/config/slot_list.h"

/* Adds the file's slots and finishes the list. `use`, if it has a text, replaces is_used. */
int sf_feed_desc_read(struct sf_slot_list *list, const struct sf_setting *file,
                      const struct sf_setting *use, struct sf_slot_index *index,
                      struct sf_error *err);

#endif
