/* Passes pieces between a table and a file, so that both are busy at once. */
#ifndef SF_CONSUMER_CHECKPOINT_RELAY_H
#define SF_CONSUMER_CHECKPOINT_RELAY_H

#include "consumer/checkpoint/piece.h"

/* A stage that fills pieces leaves one without rows at the end. */
typedef int sf_stage(void *context, struct sf_piece *piece, struct sf_error *err);

enum sf_flow { SF_TO_FILE, SF_TO_TABLE };

/* `at_table` runs on this thread, which holds the table, and `at_file` on another. */
int sf_relay(const struct sf_row_form *form, enum sf_flow flow, sf_stage *at_table,
             sf_stage *at_file, void *context, struct sf_error *err);

#endif
