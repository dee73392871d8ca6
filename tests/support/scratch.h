/*
 * A temporary folder for this program, made at first use and removed at exit, unless
 * $SLOTFEED_TEST_KEEP is set. File names are relative to it. Returned strings live until exit.
 * Producers that are started after that first use keep their cache in it.
 */
#ifndef SF_TESTS_SCRATCH_H
#define SF_TESTS_SCRATCH_H

#include "tests/support/testing.h"

const char *scratch_folder(void);

PRINTF_LIKE(1) const char *scratch_path(const char *name, ...);

/* Create or replace a file, and the folders above it. Both return its path. */
const char *scratch_write_bytes(const char *name, const void *bytes, size_t size);
PRINTF_LIKE(2) const char *scratch_write(const char *name, const char *content_format, ...);

/* A formatted string that need not be freed. */
PRINTF_LIKE(1) const char *scratch_format(const char *format, ...);
const char *scratch_format_list(const char *format, va_list arguments);

/* The whole of the file at `path`, with a NUL after it. `size` may be NULL. */
const char *scratch_read(const char *path, size_t *size);

/* Zeroed memory that lives until exit, so that a failed check leaks nothing. */
void *scratch_allocate(size_t size);

/* For long loops: rewinding frees all the memory and strings handed out since the mark. */
const void *scratch_mark(void);
void scratch_rewind(const void *mark);

#endif
