#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/printable.h"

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
    char shown[SF_ESCAPE_BYTES * sizeof line];
    sf_printable(shown, sizeof shown, line);
    fprintf(stderr, "slotfeed: %s%s\n", level == SF_LOG_WARNING ? "warning: " : "", shown);
}
