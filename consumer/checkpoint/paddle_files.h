/* The files that a path to Paddle's text stands for. */
#ifndef SF_CONSUMER_CHECKPOINT_PADDLE_FILES_H
#define SF_CONSUMER_CHECKPOINT_PADDLE_FILES_H

#include "base/error.h"

struct sf_paddle_files {
    char **paths;
    size_t count, capacity;
};

/* A file itself; or the parts in a folder, or in its one numbered folder. Free even on failure. */
int sf_paddle_files_find(const char *path, struct sf_paddle_files *files, struct sf_error *err);
void sf_paddle_files_free(struct sf_paddle_files *files);

#endif
