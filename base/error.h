/* Functions that can fail return 0 or -errno, and explain themselves in an sf_error. */
#ifndef SF_BASE_ERROR_H
#define SF_BASE_ERROR_H

#include <errno.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SF_ERROR_BYTES = 2048 };

struct sf_error {
    int code; /* -errno */
    char message[SF_ERROR_BYTES];
};

void sf_error_set(struct sf_error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills err and yields code. A macro, so that static analysis sees the value. */
#define sf_fail(err, failure_code, ...)                                                            \
    __extension__({                                                                                \
        int sf_fail_code_ = (failure_code);                                                        \
        sf_error_set((err), sf_fail_code_, __VA_ARGS__);                                           \
        sf_fail_code_;                                                                             \
    })

/* -errno, never 0. */
static inline int sf_errno(void)
{
    int code = -errno;
    return code < 0 ? code : -EIO;
}

/* As sf_fail, with -errno as the code and its description after the message. */
#define sf_fail_errno(err, format, ...) sf_fail(err, sf_errno(), format ": %m", ##__VA_ARGS__)

#define sf_fail_memory(err) sf_fail(err, -ENOMEM, "out of host memory")

/* Users' bytes made fit for a message: control bytes escaped, long text cut with "...". */
struct sf_excerpt {
    char text[256];
};
struct sf_excerpt sf_excerpt(const void *bytes, size_t length);

#ifdef __cplusplus
}
#endif
#endif
