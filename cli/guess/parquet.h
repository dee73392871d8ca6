/* Parquet files name and type their columns. A sample tells the rest, such as ids from counts. */
#ifndef SF_CLI_GUESS_PARQUET_H
#define SF_CLI_GUESS_PARQUET_H

#include "cli/guess/guess.h"

/* Whether the first of them that is not empty is one. */
bool sf_files_are_parquet(const struct sf_file_list *files);

/* Fills a zeroed guess, and tells whether the sample was all of the rows. */
int sf_guess_parquet(const struct sf_file_list *files, struct sf_guess *guess, bool *is_whole,
                     struct sf_error *err);

#endif
