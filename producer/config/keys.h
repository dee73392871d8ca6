/* Reads a section by a table of its keys. A new setting is a row and a function. */
#ifndef SF_PRODUCER_CONFIG_KEYS_H
#define SF_PRODUCER_CONFIG_KEYS_H

#include "producer/config/layers.h"

/* Makes a key meaningful only with some values of another. */
struct sf_condition {
    const char *key;
    const char *wanted; /* for the message */
    bool (*holds)(const void *target);
};

/* A table ends with a NULL name. Keys are read in its order, so one may rely on those above it. */
struct sf_key {
    const char *name;
    /* Its message leaves out the file, line and key. NULL for a key that is read elsewhere. */
    int (*read)(void *target, const struct sf_setting *setting, struct sf_error *err);
    const char *fallback; /* read when the key is absent; may be NULL */
    const char
        *example; /* makes the key required where it applies, and is shown when it is absent */
    bool may_be_empty;
    const struct sf_condition *condition; /* optional */
};

bool sf_keys_have(const struct sf_key *keys, const char *name);

/* Says that `name` is in none of the tables, whose list ends with NULL, and what it might be. */
int sf_keys_fail_unknown(const struct sf_key *const *tables, const char *name, const char *where,
                         struct sf_error *err);

int sf_keys_read(const struct sf_key *keys, const struct sf_layers *layers, void *target,
                 struct sf_error *err);

#endif
