/* Finds the files that a position was made with, among those that have since joined them. */
#ifndef SF_PRODUCER_SLOTS_EARLIER_FILES_H
#define SF_PRODUCER_SLOTS_EARLIER_FILES_H

#include "producer/config/files.h"
#include "shm/position.h"

/*
 * Narrows the list to them, or returns false and leaves it alone. Nothing is stored anywhere: it
 * tries the first, the last and the oldest files, and the position's hash tells which are right.
 */
bool sf_keep_earlier_files(struct sf_file_list *files, const struct sf_position *position);

/* For a graph's position, whose own hash of its files is known only once the graph is built. */
uint32_t sf_hash_graph_files(const struct sf_file_list *files);

#endif
