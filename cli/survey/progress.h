/* A progress bar on standard error, when that is a terminal. */
#ifndef SF_CLI_SURVEY_PROGRESS_H
#define SF_CLI_SURVEY_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct sf_progress {
    const char *activity;
    uint64_t total; /* 0: not known */
    double drawn_at;
};

bool sf_progress_is_visible(void);
void sf_progress_show(struct sf_progress *progress, uint64_t done);
void sf_progress_erase(struct sf_progress *progress);

#endif
