/* Which rows a mode saves, and what it then does to the table, whatever the format. */
#ifndef SF_CONSUMER_CHECKPOINT_SELECTION_H
#define SF_CONSUMER_CHECKPOINT_SELECTION_H

#include "consumer/checkpoint/piece.h"
#include "consumer/checkpoint/team.h"

struct sf_selection {
    struct slotfeed_save_options options;
    struct sf_row_form form;
    struct slotfeed_table_filter filter;
    int64_t *keys; /* the caller frees them */
    size_t count;
};

/* A step of all ranks, which must have the same options and rules. */
int sf_selection_begin(struct sf_selection *selection, struct sf_team *team,
                       const struct slotfeed_save_options *options, struct sf_error *err);

/* With `is_whole`, a delta lists what a base would. */
int sf_selection_list(struct sf_selection *selection, const struct sf_team *team, bool is_whole,
                      struct sf_error *err);

/* For when the rows are safely in place. */
int sf_selection_settle(const struct sf_selection *selection, const struct sf_team *team,
                        struct sf_error *err);

#endif
