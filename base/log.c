#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"

static enum sf_log_level least_important = SF_LOG_INFO;

void sf_log_set_level(enum sf_log_level level)
{
    least_important = level;
}

void sf_log(enum sf_log_level level, const char *format, ...)
{
    if (level > least_important)
        return;
    char line[SF_ERROR_BYTES + 256];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *at = line; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    fprintf(stderr, "slotfeed: %s%s\n", level == SF_LOG_WARNING ? "warning: " : "", line);
}
