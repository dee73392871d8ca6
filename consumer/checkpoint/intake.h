/* Brings rows into a table so that a file which is refused, on any rank, changes nothing. */
#ifndef SF_CONSUMER_CHECKPOINT_INTAKE_H
#define SF_CONSUMER_CHECKPOINT_INTAKE_H

#include "consumer/checkpoint/team.h"

struct sf_intake {
    /* Checks this rank's share of the input, and stores it if asked to. */
    int (*read)(void *context, bool stores, struct sf_error *err);
    /* Any change that must come before storing, and after checking. May be NULL. */
    int (*prepare)(void *context, struct sf_error *err);
    bool keeps_rules; /* so that an empty table is restored by clearing it */
    void *context;
};

/* Steps of all ranks. */
int sf_intake_run(struct sf_team *team, const struct sf_intake *intake, struct sf_error *err);

#endif
