#include "base/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/printable.h"

static enum sf_log_level least_important = SF_LOG_INFO;

void sf_log_set_level(enum sf_log_level level)
{
    least_important = level;
}

/* Children inherit the variable, so systemd has it compared with the stream itself. */
static bool goes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat status;
    char ours[48];
    if (!journal || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(journal, ours) == 0;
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
    static const char *const priorities[] = { "<3>", "<4>", "<4>", "<6>" };
    static const char *const words[] = { "slotfeed: ", "slotfeed: warning: ", "slotfeed: warning: ",
                                         "slotfeed: " };
    fprintf(stderr, "%s%s\n", (goes_to_journal() ? priorities : words)[level], shown);
}
