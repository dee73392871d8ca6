/* Lines from all over a list of files: every one of them, when they are few. */
#ifndef SF_CLI_GUESS_SAMPLE_H
#define SF_CLI_GUESS_SAMPLE_H

#include <stdbool.h>
#include <stdint.h>

#include "producer/config/files.h"
#include "producer/slots/cells.h"

/* Its text may be read a little past the end. */
struct sf_sampled_file {
    const char *path;
    char *text;
    const struct sf_text *lines; /* at least one; none is blank, or a # comment above the rest */
    size_t line_count;
    struct sf_text last_comment; /* above them, without its #: NumPy writes a header so */
};

struct sf_sample {
    struct sf_sampled_file *files; /* at least one */
    size_t file_count;
    struct sf_text *lines; /* of all files */
    size_t line_count;
    size_t line_capacity;
    size_t unsampled_files;
    bool is_whole;
};

/* The caller frees `out` whatever the outcome. */
int sf_sample_take(const struct sf_file_list *files, struct sf_sample *out, struct sf_error *err);
void sf_sample_free(struct sf_sample *sample);

bool sf_text_has(struct sf_text text, const char *any_of);
bool sf_text_is(struct sf_text text, const char *word);

/* Takes the next run of bytes that are not among `gaps`; false when there is none. */
bool sf_text_next_word(struct sf_text *rest, const char *gaps, struct sf_text *word);

#endif
