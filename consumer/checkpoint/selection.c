#include "consumer/checkpoint/selection.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "consumer/checkpoint/format.h"

enum { MOST_SHARDS = 100000 }; /* a file's name has five digits for its number */

static int take_options(struct slotfeed_save_options *options,
                        const struct slotfeed_save_options *given, struct sf_error *err)
{
    *options = (struct slotfeed_save_options)SLOTFEED_SAVE_OPTIONS_INIT;
    if (given && given->size != sizeof *given)
        return sf_fail(err, -EINVAL, "start from SLOTFEED_SAVE_OPTIONS_INIT");
    *options = given ? *given : *options;
    options->note = options->note ? options->note : "";
    if ((unsigned)options->mode > SLOTFEED_SAVE_DAILY)
        return sf_fail(err, -EINVAL, "there is no mode %d", options->mode);
    if (isnan(options->thresholds.least_score) || isnan(options->thresholds.least_delta_score))
        return sf_fail(err, -EINVAL, "a threshold is not a number");
    if (strnlen(options->note, SF_MOST_NOTE_BYTES + 1) > SF_MOST_NOTE_BYTES)
        return sf_fail(err, -EINVAL, "a checkpoint's note can have at most 1 MiB");
    if (options->shards < 1 || options->shards > MOST_SHARDS)
        return sf_fail(err, -EINVAL, "shards must be from 1 to %d", MOST_SHARDS);
    return 0;
}

struct intent {
    uint64_t rules;
    uint64_t choices[6];
};

static struct intent intent_of(const struct sf_selection *selection)
{
    const struct slotfeed_save_options *options = &selection->options;
    const struct slotfeed_table_filter *thresholds = &options->thresholds;
    struct intent intent = {
        sf_rules_checksum(selection->form.rules),
        { options->mode, options->shards, options->compress, thresholds->most_unseen_days },
    };
    memcpy(&intent.choices[4], &thresholds->least_score, sizeof(double));
    memcpy(&intent.choices[5], &thresholds->least_delta_score, sizeof(double));
    return intent;
}

int sf_selection_begin(struct sf_selection *selection, struct sf_team *team,
                       const struct slotfeed_save_options *options, struct sf_error *err)
{
    sf_row_form_init(&selection->form, slotfeed_table_get_rules(team->table));
    int rc = take_options(&selection->options, options, err);
    struct intent ours = intent_of(selection);
    if ((rc = sf_team_share(team, rc, &ours, sizeof ours, err)) < 0)
        return rc;
    const struct intent *first = sf_team_news(team, 0);
    for (uint32_t rank = 1; rank < team->ranks.world; rank++) {
        const struct intent *theirs = sf_team_news(team, rank);
        if (memcmp(theirs, first, sizeof *first) != 0)
            return sf_fail(err, -EINVAL, "ranks 0 and %u have different %s", rank,
                           theirs->rules != first->rules ? "rules for the table"
                                                         : "options for saving");
    }
    return 0;
}

static struct slotfeed_table_filter filter_for(const struct slotfeed_save_options *options,
                                               bool is_whole)
{
    struct slotfeed_table_filter filter = options->thresholds;
    if (filter.least_score == 0)
        filter.least_score = -INFINITY;
    bool wants_changes = options->mode == SLOTFEED_SAVE_DELTA && !is_whole;
    filter.least_delta_score = wants_changes ? fmax(filter.least_delta_score, FLT_MIN) : -INFINITY;
    return filter;
}

int sf_selection_list(struct sf_selection *selection, const struct sf_team *team, bool is_whole,
                      struct sf_error *err)
{
    selection->filter = filter_for(&selection->options, is_whole);
    bool is_filtered = sf_mode_resets_scores(selection->options.mode);
    int rc =
        sf_table_call(err, slotfeed_table_list_keys, team->table,
                      is_filtered ? &selection->filter : NULL, &selection->keys, &selection->count);
    for (size_t i = 0; rc == 0 && team->ranks.world > 1 && i < selection->count; i++)
        if (!sf_team_owns(team, selection->keys[i]))
            return sf_fail(err, -EINVAL,
                           "rank %u holds key %" PRIu64 ", which is another's; if the table is not "
                           "divided among the ranks, save it from one",
                           team->ranks.rank, (uint64_t)selection->keys[i]);
    return rc;
}

int sf_selection_settle(const struct sf_selection *selection, const struct sf_team *team,
                        struct sf_error *err)
{
    if (selection->options.mode == SLOTFEED_SAVE_DAILY)
        return sf_table_call(err, slotfeed_table_end_day, team->table);
    if (sf_mode_resets_scores(selection->options.mode))
        return sf_table_call(err, slotfeed_table_reset_delta_scores, team->table,
                             &selection->filter);
    return 0;
}
