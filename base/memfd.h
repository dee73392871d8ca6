/* Anonymous shared memory that a peer cannot resize. */
#ifndef SF_BASE_MEMFD_H
#define SF_BASE_MEMFD_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Zeroed memory, mapped writable here. The caller closes `fd` and unmaps `base`. */
int sf_memfd_create(const char *name, size_t bytes, bool peer_writes, int *fd, void **base,
                    struct sf_error *err);

/* Maps all of a peer's memfd. */
int sf_memfd_map(int fd, bool writable, void **base, size_t *bytes, struct sf_error *err);

#endif
