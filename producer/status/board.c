#include "producer/status/board.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    double opened_at;
    struct sf_card *cards; /* newest first */
    size_t card_count;
    uint64_t cards_posted;
    struct sf_device_facts *devices; /* likewise */
    size_t device_count;
    unsigned devices_added;
    struct sf_pipeline_facts *pipelines; /* all that there ever were, since their counts go on */
    size_t pipeline_count;
    size_t pipeline_capacity;
} board;

/* Needs the lock. NULL without host memory. */
static struct sf_pipeline_facts *facts_of(const struct sf_pipeline_config *pipeline)
{
    size_t index = 0;
    while (index < board.pipeline_count &&
           strcasecmp(board.pipelines[index].name, pipeline->name) != 0)
        index++;
    if (!sf_grow(&board.pipelines, &board.pipeline_capacity, index + 1, sizeof *board.pipelines))
        return NULL;
    struct sf_pipeline_facts *facts = &board.pipelines[index];
    if (index == board.pipeline_count) {
        *facts = (struct sf_pipeline_facts){ 0 };
        board.pipeline_count++;
    }
    snprintf(facts->name, sizeof facts->name, "%s", pipeline->name);
    facts->kind = pipeline->kind;
    return facts;
}

int sf_board_list_pipelines(const struct sf_config *config, struct sf_error *err)
{
    int rc = 0;
    pthread_mutex_lock(&lock);
    board.opened_at = board.opened_at ? board.opened_at : sf_now();
    for (size_t i = 0; i < board.pipeline_count; i++)
        board.pipelines[i].is_listed = false;
    for (size_t i = 0; rc == 0 && i < config->pipeline_count; i++) {
        struct sf_pipeline_facts *facts = facts_of(&config->pipelines[i]);
        if (facts)
            facts->is_listed = true;
        else
            rc = sf_fail_memory(err);
    }
    pthread_mutex_unlock(&lock);
    return rc;
}

/* Leaves it empty where the process cannot be seen. */
static void read_program(struct sf_trainer_facts *facts)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", (int)facts->peer.pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    size_t length = fread(facts->program, 1, sizeof facts->program, file);
    facts->program[sf_excess(length, 1)] = '\0'; /* in place of its newline */
    fclose(file);
}

struct sf_card *sf_card_post(const struct sf_pipeline_config *pipeline, const struct sf_peer *peer,
                             const struct sf_hello *hello)
{
    struct sf_card *card = malloc(sizeof *card);
    if (!card)
        return NULL;
    card->facts = (struct sf_trainer_facts){ .peer = *peer,
                                             .rank = hello->rank,
                                             .world = (uint32_t)sf_max(hello->world, 1),
                                             .arrived_at = sf_now() };
    read_program(&card->facts);
    sf_gauge_init(&card->gauge);
    pthread_mutex_lock(&lock);
    const struct sf_pipeline_facts *facts = facts_of(pipeline);
    if (facts) {
        card->facts.pipeline = (size_t)(facts - board.pipelines);
        card->facts.number = ++board.cards_posted;
        card->next = board.cards;
        board.cards = card;
        board.card_count++;
    }
    pthread_mutex_unlock(&lock);
    if (facts)
        return card;
    free(card);
    return NULL;
}

void sf_card_begin(struct sf_card *card, unsigned device, enum sf_stage making,
                   uint64_t graph_bytes)
{
    pthread_mutex_lock(&lock);
    card->facts.state = SF_TRAINER_RUNNING;
    card->facts.device = device;
    card->facts.making = making;
    card->facts.graph_bytes = graph_bytes;
    pthread_mutex_unlock(&lock);
}

void sf_card_end(struct sf_card *card, const struct sf_error *failure)
{
    struct sf_trainer_facts *facts = &card->facts;
    pthread_mutex_lock(&lock);
    if (failure && !facts->has_all) {
        facts->state = SF_TRAINER_FAILED;
        snprintf(facts->failure, sizeof facts->failure, "%.*s", (int)sizeof facts->failure - 1,
                 failure->message);
        board.pipelines[facts->pipeline].failures++;
    }
    facts->has_all = true;
    pthread_mutex_unlock(&lock);
}

void sf_card_remove(struct sf_card *card)
{
    if (!card)
        return;
    sf_gauge_stop(&card->gauge);
    pthread_mutex_lock(&lock);
    struct sf_card **link = &board.cards;
    while (*link != card)
        link = &(*link)->next;
    *link = card->next;
    board.card_count--;
    sf_totals_add(&board.pipelines[card->facts.pipeline].departed, &card->gauge.latest.counts);
    pthread_mutex_unlock(&lock);
    free(card);
}

void sf_board_add_device(struct sf_device_facts *device)
{
    pthread_mutex_lock(&lock);
    device->number = board.devices_added++;
    device->next = board.devices;
    board.devices = device;
    board.device_count++;
    pthread_mutex_unlock(&lock);
}

void sf_board_remove_device(struct sf_device_facts *device)
{
    pthread_mutex_lock(&lock);
    struct sf_device_facts **link = &board.devices;
    while (*link && *link != device)
        link = &(*link)->next;
    if (*link) {
        *link = device->next;
        board.device_count--;
    }
    pthread_mutex_unlock(&lock);
}

static void copy_board(struct sf_snapshot *out)
{
    size_t index = out->device_count = board.device_count;
    for (const struct sf_device_facts *device = board.devices; device; device = device->next) {
        struct sf_device_facts *copy = &out->devices[--index];
        copy->number = device->number;
        memcpy(copy->name, device->name, sizeof copy->name);
        copy->memory = device->memory;
        copy->buffer_bytes = device->buffer_bytes;
        copy->block_bytes = device->block_bytes;
    }
    for (; out->pipeline_count < board.pipeline_count; out->pipeline_count++)
        out->pipelines[out->pipeline_count] = board.pipelines[out->pipeline_count];
    index = out->trainer_count = board.card_count;
    for (struct sf_card *card = board.cards; card; card = card->next) {
        struct sf_trainer_figures *copy = &out->trainers[--index];
        copy->facts = card->facts;
        sf_gauge_read(&card->gauge, &copy->now, &copy->before);
    }
}

bool sf_snapshot_take(struct sf_snapshot *out)
{
    pthread_mutex_lock(&lock);
    *out = (struct sf_snapshot){
        .uptime = board.opened_at ? sf_now() - board.opened_at : 0,
        .devices = calloc(board.device_count + 1, sizeof *out->devices),
        .pipelines = calloc(board.pipeline_count + 1, sizeof *out->pipelines),
        .trainers = calloc(board.card_count + 1, sizeof *out->trainers),
    };
    bool is_whole = out->devices && out->pipelines && out->trainers;
    if (is_whole)
        copy_board(out);
    pthread_mutex_unlock(&lock);
    return is_whole;
}

void sf_snapshot_free(struct sf_snapshot *snapshot)
{
    free(snapshot->devices);
    free(snapshot->pipelines);
    free(snapshot->trainers);
}
