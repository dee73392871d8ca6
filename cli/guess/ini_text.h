/* A guess as a commented INI file. */
#ifndef SF_CLI_GUESS_INI_TEXT_H
#define SF_CLI_GUESS_INI_TEXT_H

#include "cli/guess/graph.h"
#include "cli/guess/guess.h"

struct sf_guess_sources {
    struct sf_file_list entries; /* of `files`, all absolute */
    char *feed_desc;             /* or NULL */
    bool uses_all_slots;
};

/* The caller frees *out. */
int sf_guess_to_ini(const struct sf_guess *guess, const struct sf_sample *sample,
                    const struct sf_guess_sources *sources, char **out, struct sf_error *err);

int sf_graph_guess_to_ini(const struct sf_graph_guess *guess, char **out, struct sf_error *err);

#endif
