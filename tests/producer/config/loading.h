/* Loads configurations from text. A result lives until the next load. */
#ifndef SF_TESTS_CONFIG_LOADING_H
#define SF_TESTS_CONFIG_LOADING_H

#include <string.h>

#include "producer/config/config.h"
#include "tests/support/scratch.h"

#define INI_NAME "feed.ini"

/* Beginnings of files, named after what comes next: on line 2, 3 and 4. */
#define BEFORE_FILES "[pipeline.p]\n"
#define BEFORE_SLOTS BEFORE_FILES "files = data\n"
#define BEFORE_OTHER_KEYS BEFORE_SLOTS "slots = a:id\n"

static inline const struct sf_config *load_path(const char *path)
{
    static struct sf_config config;
    struct sf_error err;
    sf_config_free(&config);
    check(sf_config_load(path, &config, &err) == 0, "%s", err.message);
    return &config;
}

static inline const struct sf_config *load(const char *text)
{
    return load_path(scratch_write(INI_NAME, "%s", text));
}

static inline const struct sf_pipeline_config *load_pipeline(const char *text)
{
    return &load(text)->pipelines[0];
}

static inline const char *refusal_of_path(const char *path)
{
    struct sf_config config;
    struct sf_error err;
    int rc = sf_config_load(path, &config, &err);
    check(rc < 0, "accepted: %.300s", scratch_read(path, NULL));
    assert_int_equal(rc, err.code);
    return scratch_format("%s", err.message);
}

static inline void check_refused(const char *text, unsigned line, const char *part)
{
    const char *message = refusal_of_path(scratch_write(INI_NAME, "%s", text));
    const char *place = scratch_format("%s:%u: ", scratch_path(INI_NAME), line);
    check(strncmp(message, place, strlen(place)) == 0, "expected <%s> first in <%s>", place,
          message);
    check_contains(message, part);
}

#endif
