#ifndef SF_BASE_CLOCK_H
#define SF_BASE_CLOCK_H

#include <time.h>

/* Seconds on the monotonic clock. */
static inline double sf_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
