/* Which files beside a graph's edges hold features or labels, and of which type of node. */
#ifndef SF_CLI_GUESS_NODE_DATA_H
#define SF_CLI_GUESS_NODE_DATA_H

#include "cli/guess/graph_file.h"
#include "producer/config/files.h"

/* Gives files such as pa.txt and ps.txt the types p2a and p2s. */
void sf_guess_types_by_initials(const struct sf_file_list *files,
                                struct sf_graph_file_guess *guesses);

/* The node type that the file's name has, or else the one from which all edge types fan out. */
bool sf_guess_node_type(const struct sf_file_list *files, const struct sf_graph_file_guess *guesses,
                        size_t index, char type[SF_NAME_BYTES]);

#endif
