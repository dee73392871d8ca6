/* How much a service reads. The kernel counts that only for `io = pread`. */
#ifndef SF_TESTS_METERING_H
#define SF_TESTS_METERING_H

#include "tests/support/service.h"

/* Skips the running test where the kernel keeps no count, as some sandboxes do not. */
void metering_require(void);

/* Starts the service, and has it open its device first, since a driver reads files too. */
void metering_start(struct service *service);

uint64_t metering_bytes_read(const struct service *service);

#endif
