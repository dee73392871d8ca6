/*
 * What this process has to tell of its trainers and devices. Any thread may use it. Its locks are
 * held only to copy figures, so no reader waits for an engine's work, nor an engine for a reader.
 */
#ifndef SF_PRODUCER_STATUS_BOARD_H
#define SF_PRODUCER_STATUS_BOARD_H

#include <stdatomic.h>

#include "producer/config/config.h"
#include "producer/epoch/gauge.h"
#include "shm/message.h"
#include "shm/socket.h"

enum sf_trainer_state { SF_TRAINER_PREPARING, SF_TRAINER_RUNNING, SF_TRAINER_FAILED };

struct sf_trainer_facts {
    uint64_t number; /* counts from 1 */
    size_t pipeline; /* among the board's */
    struct sf_peer peer;
    char program[16];
    uint32_t rank;
    uint32_t world;
    double arrived_at;
    enum sf_trainer_state state;
    bool has_all; /* no more batches will be made for it */
    char failure[512];
    unsigned device;      /* its number */
    enum sf_stage making; /* the stage that makes its batches */
    uint64_t graph_bytes;
};

struct sf_card {
    struct sf_trainer_facts facts; /* under the board's lock */
    struct sf_gauge gauge;
    struct sf_card *next;
};

/* NULL without host memory. */
struct sf_card *sf_card_post(const struct sf_pipeline_config *pipeline, const struct sf_peer *peer,
                             const struct sf_hello *hello);
void sf_card_begin(struct sf_card *card, unsigned device, enum sf_stage making,
                   uint64_t graph_bytes);
/* `failure` may be NULL. */
void sf_card_end(struct sf_card *card, const struct sf_error *failure);
/* Stops its gauge, and leaves its counts to its pipeline. May be given NULL. */
void sf_card_remove(struct sf_card *card);

struct sf_device_facts {
    unsigned number; /* counts from 0 */
    char name[128];
    uint64_t memory; /* the setting */
    _Atomic uint64_t buffer_bytes;
    _Atomic uint64_t block_bytes;
    struct sf_device_facts *next;
};

/* Numbers it. It stays the caller's, who keeps its sizes up to date. */
void sf_board_add_device(struct sf_device_facts *device);
/* It need not have been added. */
void sf_board_remove_device(struct sf_device_facts *device);

/* Lists these pipelines even while they have no trainer, in place of any before. */
int sf_board_list_pipelines(const struct sf_config *config, struct sf_error *err);

struct sf_pipeline_facts {
    char name[SF_NAME_BYTES];
    enum sf_pipeline_kind kind;
    bool is_listed;
    uint64_t failures;
    struct sf_totals departed; /* of the trainers that have left */
};

struct sf_trainer_figures {
    struct sf_trainer_facts facts;
    struct sf_reading now;
    struct sf_reading before;
};

struct sf_snapshot {
    double uptime;
    struct sf_device_facts *devices;
    size_t device_count;
    struct sf_pipeline_facts *pipelines;
    size_t pipeline_count;
    struct sf_trainer_figures *trainers; /* oldest first */
    size_t trainer_count;
};

/* False without host memory. The caller frees it either way. */
bool sf_snapshot_take(struct sf_snapshot *out);
void sf_snapshot_free(struct sf_snapshot *snapshot);

#endif
