/* A FIFO runs its writers' text together, so their header may come again among the records. */
#ifndef SF_PRODUCER_SLOTS_HEADER_ECHO_H
#define SF_PRODUCER_SLOTS_HEADER_ECHO_H

#include "producer/io/file.h"

/* Starts zeroed. */
struct sf_header_echo {
    char *line; /* with its newline, and then room to search in; NULL: there is no header */
    size_t length;
    uint64_t searched;
};

/* The header is the line before file->data_begin. */
int sf_header_echo_learn(struct sf_header_echo *echo, const struct sf_file *file,
                         struct sf_error *err);
/* Makes its repeats blank lines, in the backlog's text up to `end`. */
int sf_header_echo_erase(struct sf_header_echo *echo, const struct sf_file *file, uint64_t end,
                         struct sf_error *err);
void sf_header_echo_forget(struct sf_header_echo *echo);

#endif
