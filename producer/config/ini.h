/* An INI file as sections of strings, each with its line. Knows no key by name. */
#ifndef SF_PRODUCER_CONFIG_INI_H
#define SF_PRODUCER_CONFIG_INI_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct sf_ini_entry {
    const char *key; /* as written */
    char *value;     /* without its comment, or quotes around all of it */
    bool was_quoted;
    unsigned line;
};

struct sf_ini_section {
    const char *name; /* as written */
    unsigned line;
    struct sf_ini_entry *entries; /* no key twice, whatever the letter case */
    size_t entry_count;
    size_t entry_capacity;
};

struct sf_ini {
    const char *path; /* the caller's; NULL for a trainer's settings */
    char *folder;     /* absolute */
    char *text;       /* holds the names and values */
    struct sf_ini_section *sections;
    size_t section_count;
    size_t section_capacity;
};

int sf_ini_read(const char *path, struct sf_ini *out, struct sf_error *err);
void sf_ini_free(struct sf_ini *ini);

/* The entry for `key` in any letter case, or NULL. */
const struct sf_ini_entry *sf_ini_find(const struct sf_ini_section *section, const char *key);
int sf_ini_add(struct sf_ini_section *section, struct sf_ini_entry entry, struct sf_error *err);

#endif
