#include "producer/service/engine.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/device/trace.h"
#include "producer/service/watching.h"
#include "producer/slots/feed.h"

struct trainer {
    struct sf_admission admission;
    struct sf_outlet *outlet;
    struct sf_feed *feed; /* NULL once it has finished or failed */
    enum sf_feed_state state;
    bool is_in_turn; /* the current turn does something for it */
    struct trainer *next;
};

struct sf_engine {
    struct sf_threads *threads;
    struct sf_workspace workspace;
    struct sf_loaders loaders;
    struct sf_device_facts facts;
    int doorbell;
    pthread_t thread;
    struct trainer *trainers;
    size_t trainer_count;
    struct pollfd *polls; /* the doorbell, then each trainer's socket and process */
    size_t poll_capacity;

    pthread_mutex_t lock;
    struct trainer *arrivals;
    atomic_bool stopping;
    atomic_bool has_stirred; /* since it was last asked */
    atomic_bool is_broken;   /* its last turn failed, as all do once a CUDA context is lost */
};

static void end_feed(struct trainer *trainer, const struct sf_error *failure)
{
    if (failure) {
        sf_outlet_fail(trainer->outlet, failure);
        sf_client_log_failure(&trainer->admission.client, "stopped", failure);
    }
    sf_watch_trainer(trainer->admission.card, &trainer->admission.offer, trainer->outlet);
    sf_card_end(trainer->admission.card, failure);
    sf_feed_destroy(trainer->feed, failure);
    trainer->feed = NULL;
    trainer->state = SF_FEED_FINISHED;
}

static void free_trainer(struct trainer *trainer)
{
    sf_card_remove(trainer->admission.card);
    sf_feed_destroy(trainer->feed, false);
    sf_roster_leave(&trainer->admission.offer.member);
    sf_outlet_destroy(trainer->outlet);
    sf_offer_close(&trainer->admission.offer);
    free(trainer);
}

static void remove_trainer(struct sf_engine *engine, struct trainer **link)
{
    struct trainer *trainer = *link;
    struct sf_client client = trainer->admission.client;
    *link = trainer->next;
    engine->trainer_count--;
    free_trainer(trainer);
    sf_client_close(&client);
    sf_log(SF_LOG_INFO, "trainer %d left", (int)client.peer.pid);
}

static void refuse_trainer(struct trainer *trainer, const struct sf_error *reason)
{
    struct sf_client client = trainer->admission.client;
    free_trainer(trainer);
    sf_client_refuse(&client, reason);
}

static void attach(struct sf_engine *engine, struct trainer *trainer)
{
    struct sf_error err;
    struct sf_offer *offer = &trainer->admission.offer;
    struct sf_welcome welcome = sf_offer_welcome(offer);
    welcome.device = engine->workspace.device.id;
    memcpy(welcome.pipeline, trainer->admission.pipeline, SF_NAME_BYTES);
    int rc = sf_grow(&engine->polls, &engine->poll_capacity, 2 * engine->trainer_count + 3,
                     sizeof *engine->polls)
                 ? sf_outlet_create(&engine->workspace, trainer->admission.client.socket,
                                    sf_offer_catalogue(offer), &trainer->outlet, &err)
                 : sf_fail_memory(&err);
    if (rc == 0)
        rc = sf_offer_start_feed(offer, &engine->workspace, trainer->outlet, engine->doorbell,
                                 &trainer->feed, &err);
    if (rc == 0)
        rc = sf_watch_begin(trainer->admission.card, offer, trainer->outlet, engine->facts.number,
                            &err);
    if (rc == 0)
        rc = sf_outlet_welcome(trainer->outlet, &welcome, &err);
    if (rc < 0) {
        refuse_trainer(trainer, &err);
        return;
    }
    sf_log(SF_LOG_INFO, "trainer %d of user %u reads %s on %s",
           (int)trainer->admission.client.peer.pid, (unsigned)trainer->admission.client.peer.uid,
           trainer->admission.pipeline, engine->workspace.device.name);
    trainer->next = engine->trainers;
    engine->trainers = trainer;
    engine->trainer_count++;
}

static struct trainer *take_arrivals(struct sf_engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    struct trainer *arrivals = engine->arrivals;
    engine->arrivals = NULL;
    pthread_mutex_unlock(&engine->lock);
    return arrivals;
}

/* Reads the trainers' messages, and removes those that are gone. */
static void listen_to_trainers(struct sf_engine *engine, int timeout_ms)
{
    struct pollfd *next = engine->polls;
    *next++ = (struct pollfd){ .fd = engine->doorbell, .events = POLLIN };
    for (const struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next) {
        *next++ = (struct pollfd){ .fd = trainer->admission.client.socket, .events = POLLIN };
        *next++ = (struct pollfd){ .fd = trainer->admission.client.peer.pidfd, .events = POLLIN };
    }
    if (poll(engine->polls, (nfds_t)(next - engine->polls), timeout_ms) <= 0)
        return;
    eventfd_t rings;
    if (engine->polls[0].revents)
        eventfd_read(engine->doorbell, &rings);

    next = engine->polls + 1;
    for (struct trainer **link = &engine->trainers; *link; next += 2) {
        struct sf_error err;
        bool is_gone = next[1].revents || next[0].revents & (POLLHUP | POLLERR) ||
                       (next[0].revents && sf_outlet_receive((*link)->outlet, &err) < 0);
        if (is_gone)
            remove_trainer(engine, link);
        else
            link = &(*link)->next;
    }
}

/* For `source`, or with NULL for any. */
static bool has_loads_to_move(const struct sf_engine *engine, const struct sf_source *source)
{
    return sf_loader_has_work(engine->loaders.text, source) ||
           sf_parquet_loader_has_work(engine->loaders.parquet, source);
}

/* Returns whether a turn on the device would serve some trainer that wants batches. */
static bool advance_feeds(struct sf_engine *engine)
{
    bool needs_blocks = false;
    bool can_gather = false;
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next) {
        if (!trainer->feed)
            continue;
        struct sf_error err;
        int state = sf_outlet_collect(trainer->outlet, &err);
        if (state == 0)
            state = sf_outlet_is_stopped(trainer->outlet)
                        ? SF_FEED_FINISHED
                        : trainer->feed->ops->advance(trainer->feed, &err);
        if (state < 0 || state == SF_FEED_FINISHED)
            end_feed(trainer, state < 0 ? &err : NULL);
        else
            trainer->state = state;
        needs_blocks |= state == SF_FEED_NEEDS_BLOCKS;
        can_gather |= state == SF_FEED_CAN_GATHER;
    }
    return can_gather || (needs_blocks && has_loads_to_move(engine, NULL));
}

/*
 * A trainer that gets a load goes to the back, so that they take turns. Those that wait go first.
 * Returns whether any was started, after which its trainer may want more.
 */
static bool request_loads(struct sf_engine *engine)
{
    bool has_started = false;
    for (int only_waiting = 1; only_waiting >= 0; only_waiting--) {
        for (struct trainer **link = &engine->trainers; *link;) {
            struct trainer *trainer = *link;
            if (!trainer->feed || !trainer->feed->ops->request ||
                (only_waiting && trainer->state == SF_FEED_WAITS) ||
                !trainer->feed->ops->request(trainer->feed, &engine->loaders)) {
                link = &trainer->next;
                continue;
            }
            struct trainer **last = link;
            for (*link = trainer->next; *last;)
                last = &(*last)->next;
            *last = trainer;
            trainer->next = NULL;
            has_started = true;
        }
    }
    return has_started;
}

static void end_feed_in_turn(struct sf_engine *engine, struct trainer *trainer,
                             const struct sf_error *failure)
{
    /* Whatever it did submit still uses its tables. */
    struct sf_error late;
    sf_stream_wait(&engine->workspace.device, engine->workspace.stream, &late);
    end_feed(trainer, failure);
}

/* Returns the stage of the last, or `otherwise` if none has any. */
static enum sf_stage submit_batches(struct sf_engine *engine, enum sf_stage otherwise)
{
    enum sf_stage stage = otherwise;
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next) {
        if (trainer->state != SF_FEED_CAN_GATHER)
            continue;
        struct sf_error err;
        stage = sf_making_stage(&trainer->admission.offer);
        enum sf_stage outer = sf_stage_enter(stage);
        if (trainer->feed->ops->submit(trainer->feed, &err) < 0)
            end_feed_in_turn(engine, trainer, &err);
        sf_stage_leave(outer);
    }
    return stage;
}

static int submit_loads(struct sf_engine *engine, struct sf_error *err)
{
    enum sf_stage outer = sf_stage_enter(SF_STAGE_PARSE);
    int rc = sf_loader_submit(engine->loaders.text, err);
    sf_stage_leave(outer);
    if (rc < 0)
        return rc;
    sf_stage_enter(SF_STAGE_COPY);
    rc = sf_parquet_loader_submit(engine->loaders.parquet, err);
    sf_stage_leave(outer);
    return rc;
}

static void prepare_feeds(struct sf_engine *engine)
{
    struct sf_error err;
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        if (trainer->feed && trainer->feed->ops->prepare &&
            trainer->feed->ops->prepare(trainer->feed, &err) < 0)
            end_feed_in_turn(engine, trainer, &err);
}

static void take_turn(struct sf_engine *engine)
{
    struct sf_error err;
    struct sf_error late;
    /* A GPU is waited for once, whatever it was given. That time goes to the earliest stage. */
    enum sf_stage loading = sf_loader_has_work(engine->loaders.text, NULL) ? SF_STAGE_PARSE
                            : sf_parquet_loader_has_work(engine->loaders.parquet, NULL)
                                ? SF_STAGE_COPY
                                : SF_STAGE_NONE;
    sf_stage_enter(loading ? loading : SF_STAGE_GATHER);
    sf_loader_plan(engine->loaders.text);
    sf_parquet_loader_plan(engine->loaders.parquet);
    sf_stage_leave(SF_STAGE_NONE);
    enum sf_stage making = submit_batches(engine, SF_STAGE_GATHER);
    bool loads_failed = submit_loads(engine, &err) < 0;

    sf_stage_enter(loading ? loading : making);
    prepare_feeds(engine);
    bool has_loads = loading != SF_STAGE_NONE;
    bool turn_failed = sf_workspace_finish_turn(&engine->workspace, has_loads, &late) < 0;
    engine->is_broken = turn_failed && late.code != -ENOMEM;
    const struct sf_error *failure = turn_failed ? &late : loads_failed ? &err : NULL;
    sf_parquet_loader_finish(engine->loaders.parquet, failure);
    sf_loader_finish(engine->loaders.text, failure);
    sf_stage_leave(SF_STAGE_NONE);

    sf_stage_enter(making);
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next) {
        if (trainer->feed && turn_failed)
            end_feed(trainer, &late);
        else if (trainer->feed && trainer->feed->ops->finish(trainer->feed, &err) < 0)
            end_feed(trainer, &err);
    }
    sf_stage_leave(SF_STAGE_NONE);
}

/* A trainer waits for the whole of a turn, so all of it counts for each that has a part in it. */
static void take_timed_turn(struct sf_engine *engine)
{
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        trainer->is_in_turn = trainer->state == SF_FEED_CAN_GATHER ||
                              (trainer->state == SF_FEED_NEEDS_BLOCKS &&
                               has_loads_to_move(engine, trainer->admission.offer.source));
    sf_trace_push("slotfeed.turn");
    sf_stage_collect();
    take_turn(engine);
    struct sf_stage_times times = sf_stage_collect();
    sf_trace_pop();
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        if (trainer->is_in_turn)
            sf_gauge_note_turn(&trainer->admission.card->gauge, &times);
}

static void tell_board(struct sf_engine *engine)
{
    sf_watch_device(&engine->facts, &engine->workspace);
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        sf_watch_trainer(trainer->admission.card, &trainer->admission.offer, trainer->outlet);
}

static bool can_sleep(struct sf_engine *engine)
{
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        if (trainer->feed && !sf_outlet_prepare_to_sleep(trainer->outlet))
            return false;
    return true;
}

/* For poll(). */
static int longest_sleep(const struct sf_engine *engine)
{
    double first = INFINITY;
    for (const struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        if (trainer->feed && trainer->feed->alarm > 0)
            first = fmin(first, trainer->feed->alarm);
    return isinf(first) ? -1 : (int)ceil(1000 * fmax(first - sf_now(), 0));
}

static const struct sf_error stop_notice = { -EPIPE, "the producer is stopping" };

static void refuse_arrivals(struct sf_engine *engine)
{
    for (struct trainer *trainer = take_arrivals(engine), *next; trainer; trainer = next) {
        next = trainer->next;
        refuse_trainer(trainer, &stop_notice);
    }
}

/* An arena must outlive its trainer's mapping of it, so they get time to leave. */
static void see_trainers_off(struct sf_engine *engine)
{
    refuse_arrivals(engine);
    for (struct trainer *trainer = engine->trainers; trainer; trainer = trainer->next)
        end_feed(trainer, &stop_notice);
    for (double deadline = sf_now() + SF_STOP_GRACE_SECONDS;
         engine->trainers && sf_now() < deadline;)
        listen_to_trainers(engine, 100);
    while (engine->trainers) {
        sf_outlet_abandon_arenas(engine->trainers->outlet);
        remove_trainer(engine, &engine->trainers);
    }
}

static void *run_engine(void *argument)
{
    struct sf_engine *engine = argument;
    bool may_sleep = true;
    while (!engine->stopping) {
        engine->has_stirred = true;
        listen_to_trainers(engine, may_sleep ? longest_sleep(engine) : 0);
        struct trainer *arrivals = take_arrivals(engine);
        /* A trainer that left before these came must have freed its share by now. */
        if (arrivals) {
            listen_to_trainers(engine, 0);
            advance_feeds(engine);
        }
        for (struct trainer *next; arrivals; arrivals = next) {
            next = arrivals->next;
            attach(engine, arrivals);
        }

        bool wants_turn = advance_feeds(engine);
        bool has_requested = request_loads(engine);
        tell_board(engine);
        if (wants_turn)
            take_timed_turn(engine);
        pthread_mutex_lock(&engine->lock);
        may_sleep = !wants_turn && !has_requested && !engine->arrivals;
        pthread_mutex_unlock(&engine->lock);
        may_sleep = may_sleep && can_sleep(engine);
    }
    see_trainers_off(engine);
    return NULL;
}

static void free_engine(struct sf_engine *engine)
{
    sf_board_remove_device(&engine->facts);
    sf_loader_destroy(engine->loaders.text);
    sf_parquet_loader_destroy(engine->loaders.parquet);
    sf_threads_destroy(engine->threads);
    sf_workspace_free(&engine->workspace);
    if (engine->doorbell >= 0)
        close(engine->doorbell);
    free(engine->polls);
    free(engine);
}

int sf_engine_start(const struct sf_device_id *device, const struct sf_config *config,
                    struct sf_engine **out, struct sf_error *err)
{
    struct sf_engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return sf_fail_memory(err);
    pthread_mutex_init(&engine->lock, NULL);
    engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int rc = engine->doorbell < 0 ? sf_fail_errno(err, "cannot create an eventfd") : 0;
    if (rc == 0 && !sf_grow(&engine->polls, &engine->poll_capacity, 1, sizeof *engine->polls))
        rc = sf_fail_memory(err);
    if (rc == 0)
        rc = sf_threads_create(config->threads, &engine->threads, err);
    if (rc == 0)
        rc = sf_workspace_init(&engine->workspace, device, engine->threads, config->memory, err);
    if (rc == 0)
        rc = sf_loader_create(&engine->workspace, config->use_io_uring, engine->doorbell,
                              &engine->loaders.text, err);
    if (rc == 0)
        rc = sf_parquet_loader_create(&engine->workspace, engine->doorbell,
                                      &engine->loaders.parquet, err);
    if (rc == 0)
        sf_watch_add_device(&engine->facts, &engine->workspace);
    if (rc == 0 && pthread_create(&engine->thread, NULL, run_engine, engine) != 0)
        rc = sf_fail(err, -EAGAIN, "cannot start a thread");
    if (rc < 0) {
        free_engine(engine);
        return rc;
    }
    *out = engine;
    return 0;
}

int sf_engine_admit(struct sf_engine *engine, const struct sf_admission *admission,
                    struct sf_error *err)
{
    struct trainer *trainer = malloc(sizeof *trainer);
    if (!trainer)
        return sf_fail_memory(err);
    *trainer = (struct trainer){ .admission = *admission };
    pthread_mutex_lock(&engine->lock);
    struct trainer **last = &engine->arrivals;
    while (*last)
        last = &(*last)->next;
    *last = trainer;
    pthread_mutex_unlock(&engine->lock);
    eventfd_write(engine->doorbell, 1);
    return 0;
}

bool sf_engine_is_well(struct sf_engine *engine)
{
    bool has_stirred = atomic_exchange(&engine->has_stirred, false);
    eventfd_write(engine->doorbell, 1);
    return has_stirred && !engine->is_broken;
}

void sf_engine_ask_to_stop(struct sf_engine *engine)
{
    engine->stopping = true;
    eventfd_write(engine->doorbell, 1);
}

void sf_engine_destroy(struct sf_engine *engine)
{
    pthread_join(engine->thread, NULL);
    refuse_arrivals(engine);
    free_engine(engine);
}
