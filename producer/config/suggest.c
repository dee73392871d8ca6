#include "producer/config/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/sizes.h"
#include "shm/limits.h"

/* Levenshtein's distance, ignoring letter case. */
static size_t edit_distance(const char *typed, size_t typed_length, const char *candidate)
{
    size_t row[SF_NAME_BYTES];
    for (size_t i = 0; i <= typed_length; i++)
        row[i] = i;
    for (; *candidate; candidate++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= typed_length; i++) {
            bool differ =
                tolower((unsigned char)typed[i - 1]) != tolower((unsigned char)*candidate);
            size_t best = sf_min(diagonal + differ, sf_min(row[i], row[i - 1]) + 1);
            diagonal = row[i];
            row[i] = best;
        }
    }
    return row[typed_length];
}

void sf_suggestion_consider(struct sf_suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed);
    if (typed_length >= SF_NAME_BYTES)
        return;
    bool is_abbreviation = typed_length >= 3 && strcasestr(candidate, suggestion->typed);
    size_t distance =
        is_abbreviation ? 1 : edit_distance(suggestion->typed, typed_length, candidate);
    bool is_near = distance <= sf_max(typed_length, strlen(candidate)) / 2;
    if (is_near && (!suggestion->nearest || distance < suggestion->distance)) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}
