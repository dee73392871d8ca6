/* Which configuration a trainer wants from its private producer. It travels as a sealed memfd. */
#ifndef SF_SHM_RECIPE_H
#define SF_SHM_RECIPE_H

#include <stddef.h>

#include "base/error.h"

struct sf_recipe {
    const char *path;            /* an INI file's absolute path, or NULL */
    const char *folder;          /* where the relative paths in `settings` start */
    const char *const *settings; /* each "key=value", over those of the file */
    size_t setting_count;
};

int sf_recipe_seal(const struct sf_recipe *recipe, int *fd, struct sf_error *err);

/* The caller frees *out, which is one allocation. `fd` stays the caller's. */
int sf_recipe_read(int fd, struct sf_recipe **out, struct sf_error *err);

#endif
