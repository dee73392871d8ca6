#include "producer/service/roster.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "producer/slots/fingerprint.h"

struct shared_edition {
    struct sf_edition edition;
    size_t members;
};

struct sf_member {
    struct shared_edition *shared;
    struct sf_client client;
    uint64_t crew; /* the same for all ranks of a job */
    uint32_t rank;
    uint64_t first_epoch;
    bool is_passive;  /* it wants a description, which binds nobody */
    bool reconnects;  /* after a restart */
    bool is_at_start; /* of its first epoch */
    bool is_outdated;
    bool has_identity;
    struct sf_identity identity;
    struct sf_ring_writer *ring; /* NULL until it is attached */
    struct sf_member *older;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sf_member *newest;

static uint64_t crew_of(const struct sf_application *application)
{
    const struct sf_hello *hello = application->hello;
    const uint32_t order = SF_HELLO_SHUFFLE_ON | SF_HELLO_SHUFFLE_OFF | SF_HELLO_HAS_SEED;
    const uint64_t numbers[] = { application->client->peer.uid, sf_max(hello->world, 1),
                                 hello->flags & order, hello->seed };
    uint64_t hash = sf_fingerprint_text(0, application->fresh.pipeline->name);
    for (size_t i = 0; i < SF_COUNT_OF(numbers); i++)
        hash = sf_fingerprint_number(hash, numbers[i]);
    return hash;
}

/* Whether it reads that epoch with its edition. Ranks keep in step, to within an epoch. */
static bool covers(const struct sf_member *member, uint64_t epoch)
{
    if (member->is_passive || epoch < member->first_epoch)
        return false;
    uint64_t wanted = epoch - member->first_epoch;
    uint64_t begun = member->ring ? sf_ring_later_epochs(member->ring) : 0;
    return (wanted > begun ? !member->is_outdated : begun - wanted <= 1) &&
           !sf_client_has_gone(&member->client);
}

/* How many of a rank read the newcomer's epoch with an edition. Jobs may look alike. */
static size_t count_rank(const struct shared_edition *shared, uint32_t rank,
                         const struct sf_member *newcomer)
{
    size_t count = 0;
    for (const struct sf_member *member = newest; member; member = member->older)
        count += member->shared == shared && member->rank == rank &&
                 covers(member, newcomer->first_epoch);
    return count;
}

static bool leads(const struct sf_member *member, const struct sf_member *newcomer,
                  const struct sf_application *application)
{
    const struct sf_hello *hello = application->hello;
    if (member->crew != newcomer->crew || !covers(member, newcomer->first_epoch))
        return false;
    if (application->keeps_position)
        return member->has_identity &&
               !sf_identity_difference(&member->identity, &hello->position.identity);
    if (hello->world <= 1)
        return false;
    if (member->rank == newcomer->rank)
        return !member->is_outdated && member->client.peer.pid == newcomer->client.peer.pid;
    return count_rank(member->shared, member->rank, newcomer) >
           count_rank(member->shared, newcomer->rank, newcomer);
}

static bool is_same_edition(const struct sf_edition *a, const struct sf_edition *b)
{
    bool is_same = a->generation == b->generation && a->files.count == b->files.count;
    for (size_t i = 0; is_same && i < a->files.count; i++)
        is_same = strcmp(a->files.paths[i], b->files.paths[i]) == 0;
    return is_same;
}

static const struct sf_member *find_leader(const struct sf_member *newcomer,
                                           const struct sf_application *application)
{
    if (!application->fresh.generation)
        return NULL;
    for (const struct sf_member *member = newest; member; member = member->older)
        if (leads(member, newcomer, application))
            return member;
    /* Jobs that look alike are counted together, for as long as they read the same. */
    bool has_peers = application->hello->world > 1 && !application->fresh.is_behind;
    for (const struct sf_member *member = newest; has_peers && member; member = member->older)
        if (member->crew == newcomer->crew && !member->is_outdated &&
            is_same_edition(&member->shared->edition, &application->fresh))
            return member;
    return NULL;
}

static bool choose_edition(struct sf_member *member, struct sf_application *application)
{
    struct sf_edition *fresh = &application->fresh;
    const struct sf_member *leader = find_leader(member, application);
    if (leader && fresh->is_behind && leader->shared->edition.files.count == 0) {
        /* A lone trainer's edition has the position's settings, but no list of its files. */
        fresh->generation = leader->shared->edition.generation;
        fresh->pipeline = leader->shared->edition.pipeline;
        leader = NULL;
    }
    member->shared = leader ? leader->shared : malloc(sizeof *member->shared);
    if (!member->shared)
        return false;
    member->is_outdated =
        leader ? leader->is_outdated
               : fresh->is_behind || (fresh->generation && fresh->generation->is_replaced);
    if (!leader) {
        *member->shared = (struct shared_edition){ *fresh, 0 };
        sf_generation_retain(fresh->generation);
        fresh->files = (struct sf_file_list){ 0 };
    }
    member->shared->members++;
    return true;
}

int sf_roster_join(struct sf_application *application, struct sf_member **out, struct sf_error *err)
{
    const struct sf_hello *hello = application->hello;
    struct sf_member *member = malloc(sizeof *member);
    if (member)
        *member = (struct sf_member){ .client = *application->client,
                                      .crew = crew_of(application),
                                      .rank = hello->rank,
                                      .first_epoch = hello->flags & SF_HELLO_HAS_POSITION
                                                         ? hello->position.progress.epoch
                                                         : hello->epoch,
                                      .is_passive = hello->flags & SF_HELLO_DESCRIBE,
                                      .reconnects = hello->flags & SF_HELLO_RECONNECTS,
                                      .is_at_start = !(hello->flags & SF_HELLO_HAS_POSITION) ||
                                                     hello->position.progress.batch == 0 };
    pthread_mutex_lock(&lock);
    bool has_joined = member && choose_edition(member, application);
    if (has_joined) {
        member->older = newest;
        *out = newest = member;
    }
    pthread_mutex_unlock(&lock);
    sf_file_list_free(&application->fresh.files);
    if (has_joined)
        return 0;
    free(member);
    return sf_fail_memory(err);
}

void sf_roster_leave(struct sf_member **member)
{
    if (!*member)
        return;
    struct shared_edition *shared = (*member)->shared;
    pthread_mutex_lock(&lock);
    struct sf_member **link = &newest;
    while (*link != *member)
        link = &(*link)->older;
    *link = (*member)->older;
    bool was_last = --shared->members == 0;
    pthread_mutex_unlock(&lock);
    if (was_last) {
        sf_generation_release(shared->edition.generation);
        sf_file_list_free(&shared->edition.files);
        free(shared);
    }
    free(*member);
    *member = NULL;
}

const struct sf_edition *sf_member_edition(const struct sf_member *member)
{
    return &member->shared->edition;
}

static void outdate(struct sf_member *member)
{
    member->is_outdated = true;
    if (member->ring)
        sf_ring_outdate(member->ring);
}

bool sf_member_confirm(struct sf_member *member, const struct sf_identity *identity)
{
    bool agrees = true;
    pthread_mutex_lock(&lock);
    for (const struct sf_member *other = newest; other; other = other->older)
        if (other->shared == member->shared && other->has_identity)
            agrees &= identity && other->identity.files == identity->files;
    for (struct sf_member *other = newest; !agrees && other; other = other->older)
        if (other->shared == member->shared)
            outdate(other);
    member->has_identity = agrees && identity;
    if (member->has_identity)
        member->identity = *identity;
    pthread_mutex_unlock(&lock);
    return agrees;
}

/* Two that are both in mid-epoch are taken for jobs that look alike, as they would be in a sweep.
 */
static bool are_parted(const struct sf_member *other, const struct sf_member *newcomer)
{
    bool spans_restart = (other->reconnects && newcomer->is_at_start) ||
                         (newcomer->reconnects && other->is_at_start);
    return spans_restart && other->crew == newcomer->crew && other->has_identity &&
           other->first_epoch == newcomer->first_epoch &&
           sf_identity_difference(&other->identity, &newcomer->identity) &&
           count_rank(other->shared, other->rank, newcomer) >
               count_rank(other->shared, newcomer->rank, newcomer);
}

bool sf_member_is_parted_from_peers(const struct sf_member *member)
{
    bool is_parted = false;
    pthread_mutex_lock(&lock);
    bool is_alone =
        member->shared->edition.generation && member->shared->members == 1 && !member->is_passive;
    for (const struct sf_member *other = newest; is_alone && other; other = other->older)
        is_parted |= are_parted(other, member);
    pthread_mutex_unlock(&lock);
    return is_parted;
}

void sf_member_watch(struct sf_member *member, struct sf_ring_writer *ring)
{
    pthread_mutex_lock(&lock);
    member->ring = ring;
    if (member->is_outdated)
        outdate(member);
    pthread_mutex_unlock(&lock);
}

void sf_roster_outdate(void)
{
    pthread_mutex_lock(&lock);
    for (struct sf_member *member = newest; member; member = member->older)
        if (member->shared->edition.generation->is_replaced)
            outdate(member);
    pthread_mutex_unlock(&lock);
}
