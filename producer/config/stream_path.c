#include "producer/config/stream_path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "producer/config/text.h"

char *sf_stream_path(const struct sf_pipeline_config *pipeline)
{
    if (pipeline->pattern_count != 1)
        return NULL;
    const char *entry = pipeline->patterns[0];
    if (strcmp(entry, "-") == 0 || strcmp(entry, "/dev/stdin") == 0)
        return strdup(SF_STANDARD_INPUT);
    char *path = sf_path_from(pipeline->folder, entry);
    struct stat status;
    if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return path;
    free(path);
    return NULL;
}
