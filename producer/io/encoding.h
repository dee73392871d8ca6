/* Files that are not UTF-8 text, known by their first bytes. */
#ifndef SF_PRODUCER_IO_ENCODING_H
#define SF_PRODUCER_IO_ENCODING_H

#include "base/error.h"

enum { SF_ENCODING_HEAD_BYTES = 512 };

/* `head` is the start of the file's text. The error says what it is, and what to do. */
int sf_check_encoding(const char *path, const char *head, size_t length, struct sf_error *err);

#endif
