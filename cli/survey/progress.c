#include "cli/survey/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sizes.h"

#define ERASE_LINE "\r\033[K"
#define BAR "##############################"
#define SECONDS_BETWEEN_DRAWS 0.1

bool sf_progress_is_visible(void)
{
    return isatty(STDERR_FILENO);
}

/* The cursor goes back to the margin, so that a line of the log covers the bar. */
void sf_progress_show(struct sf_progress *progress, uint64_t done)
{
    if (sf_now() - progress->drawn_at < SECONDS_BETWEEN_DRAWS || !sf_progress_is_visible())
        return;
    progress->drawn_at = sf_now();
    int width = sizeof BAR - 1;
    int percent = progress->total ? (int)sf_min(100 * done / progress->total, 100) : 0;
    fprintf(stderr, ERASE_LINE "%s [%-*.*s] %3d%% %" PRIu64 " records\r", progress->activity, width,
            width * percent / 100, BAR, percent, done);
}

void sf_progress_erase(struct sf_progress *progress)
{
    if (progress->drawn_at > 0)
        fputs(ERASE_LINE, stderr);
    progress->drawn_at = 0;
}
