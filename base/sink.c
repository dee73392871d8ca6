#include "base/sink.h"

#include <unistd.h>

int sf_sink_write_fd(void *fd, const void *bytes, size_t count, struct sf_error *err)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = write(*(int *)fd, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR)
            return sf_fail_errno(err, "cannot write");
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}
