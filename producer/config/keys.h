/* Reads a section by a table of its keys. A new setting is a row and a function. */
#ifndef SF_PRODUCER_CONFIG_KEYS_H
#define SF_PRODUCER_CONFIG_KEYS_H

#include "producer/config/ini.h"

/* A value on its way into a configuration. */
struct sf_setting {
    const char *text;
    bool was_quoted;
    unsigned line;
    const struct sf_ini *ini;
};

/* A table ends with a NULL name. Keys are read in its order, so one may rely on those above it. */
struct sf_key {
    const char *name;
    /* Its message leaves out the file, line and key. */
    int (*read)(void *target, const struct sf_setting *setting, struct sf_error *err);
    const char *fallback; /* read when the key is absent; may be NULL */
    const char *example;  /* makes the key required, and is shown when it is absent */
    bool may_be_empty;
    /* Why the key makes no sense for this target, or NULL. The function is optional. */
    const char *(*objection)(const void *target);
};

int sf_keys_read(const struct sf_key *keys, const struct sf_ini *ini,
                 const struct sf_ini_section *section, void *target, struct sf_error *err);

#endif
