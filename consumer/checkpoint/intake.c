#include "consumer/checkpoint/intake.h"

#include "consumer/table/history.h"

int sf_intake_run(struct sf_team *team, const struct sf_intake *intake, struct sf_error *err)
{
    struct sf_history *history = sf_table_history(team->table), before = *history;
    struct slotfeed_table_counts counts = { 0 };
    int rc = sf_table_call(err, slotfeed_table_get_counts, team->table, &counts);
    bool can_undo = counts.rows == 0 && intake->keeps_rules;
    if (rc == 0 && !can_undo)
        rc = intake->read(intake->context, false, err);
    if ((rc = sf_team_agree(team, rc, err)) < 0)
        return rc;

    rc = intake->prepare ? intake->prepare(intake->context, err) : 0;
    rc = rc < 0 ? rc : intake->read(intake->context, true, err);
    rc = sf_team_agree(team, rc, err);
    if (rc < 0 && can_undo && slotfeed_table_clear(team->table, NULL) == 0)
        *history = before;
    return rc;
}
