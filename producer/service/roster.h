/*
 * Which settings and files each trainer reads, so that the ranks of a job agree on every epoch's,
 * whenever a reload or a new file comes. Any thread may use it.
 *
 * A trainer stays with its edition until that is outdated. It then finishes its epoch, and says
 * hello again. Ranks name no job, so those of one user, pipeline, world, shuffle and seed are taken
 * together: a rank gets the edition that others have for its epoch, if its own place there is free.
 */
#ifndef SF_PRODUCER_SERVICE_ROSTER_H
#define SF_PRODUCER_SERVICE_ROSTER_H

#include "producer/config/files.h"
#include "producer/service/client.h"
#include "producer/service/generation.h"
#include "shm/ring.h"

struct sf_edition {
    struct sf_generation *generation; /* NULL in a private producer */
    const struct sf_pipeline_config *pipeline;
    struct sf_file_list files; /* empty: whichever the patterns match */
    bool is_behind;            /* more files than these have come */
};

struct sf_application {
    const struct sf_client *client;
    const struct sf_hello *hello;
    bool keeps_position; /* only that position's own files and settings will do */
    struct sf_edition fresh;
};

struct sf_member;

/* Takes over the application's files, even on failure. */
int sf_roster_join(struct sf_application *application, struct sf_member **out,
                   struct sf_error *err);
/* Before its ring or its socket goes. Clears the pointer, which may be NULL already. */
void sf_roster_leave(struct sf_member **member);

const struct sf_edition *sf_member_edition(const struct sf_member *member);
/*
 * Notes what its files turned out to hold; NULL if some are gone. False if they have changed since
 * the others of its edition opened them, who are then outdated.
 */
bool sf_member_confirm(struct sf_member *member, const struct sf_identity *identity);
/*
 * Once confirmed. A service that restarts just as a job begins an epoch knows nothing of the ranks
 * that were first, and may have given the others newer files.
 */
bool sf_member_is_parted_from_peers(const struct sf_member *member);
void sf_member_watch(struct sf_member *member, struct sf_ring_writer *ring);

/* After a new generation is installed. */
void sf_roster_outdate(void);

#endif
