/* Finds, among known names, the one that a mistyped name was likely meant to be. */
#ifndef SF_PRODUCER_CONFIG_SUGGEST_H
#define SF_PRODUCER_CONFIG_SUGGEST_H

#include <stddef.h>

struct sf_suggestion {
    const char *typed;   /* set this, and zero the rest */
    const char *nearest; /* NULL while no candidate is near enough */
    size_t distance;
};

void sf_suggestion_consider(struct sf_suggestion *suggestion, const char *candidate);

#endif
