/* One transform as it is written: its name, and its arguments in parentheses. */
#ifndef SF_PRODUCER_CONFIG_TRANSFORM_CALL_H
#define SF_PRODUCER_CONFIG_TRANSFORM_CALL_H

#include "producer/config/transforms.h"

/* What a slot holds at some point of its chain. */
struct sf_slot_form {
    const char *name;
    bool is_float;
    bool is_list;
};

/* Changes `text`. Even after a failure, the caller frees out->arguments. */
int sf_transform_call_read(char *text, struct sf_slot_form form, struct sf_transform *out,
                           struct sf_error *err);

#endif
