/* Signs that a file's first line is a header, or is none. The sample must have a line. */
#ifndef SF_PRODUCER_GRAPH_FIRST_LINE_H
#define SF_PRODUCER_GRAPH_FIRST_LINE_H

#include "producer/graph/sample.h"

bool sf_could_be_names(const struct sf_cells *cells);
/* Whether a later line has one of its words, or one that only digits tell from it. */
bool sf_first_words_recur(const struct sf_graph_sample *sample, uint8_t separator);
/* pandas writes no name above its index, and 0, 1 and so on for columns that have none. */
bool sf_has_pandas_header(const struct sf_graph_sample *sample, uint8_t separator);

#endif
