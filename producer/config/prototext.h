/* Protocol Buffers' text format, as a walk over its values. Knows no field by name. */
#ifndef SF_PRODUCER_CONFIG_PROTOTEXT_H
#define SF_PRODUCER_CONFIG_PROTOTEXT_H

#include "base/error.h"

/*
 * `field` is the names from the outermost message down, joined by dots. `value` has lost its
 * quotes, and is NULL at the end of a message.
 */
typedef int sf_prototext_visitor(void *context, const char *field, const char *value,
                                 struct sf_error *err);

/* A message starts with "FILE:LINE: ", the visitor's too. */
int sf_prototext_each(const char *path, sf_prototext_visitor *visit, void *context,
                      struct sf_error *err);

#endif
