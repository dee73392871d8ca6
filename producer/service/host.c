#include "producer/service/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "producer/service/access.h"
#include "producer/service/engine.h"
#include "producer/service/hello.h"
#include "producer/service/seats.h"
#include "producer/status/board.h"
#include "producer/status/report.h"

enum { MOST_GREETINGS = 1024 };

/* Configurations that agree in these share an engine, and with it a pool. */
struct running_engine {
    struct sf_device_id device;
    uint64_t memory;
    unsigned threads;
    bool use_io_uring;
    struct sf_engine *engine;
};

struct greeting {
    struct sf_host *host;
    struct sf_client client;
    struct sf_hello hello;
    int recipe;
    struct sf_generation *generation; /* the one at hand when its thread began */
    pthread_t thread;
    atomic_bool is_over;
    struct greeting *next;
};

struct sf_host {
    struct sf_library *library;
    atomic_bool stopping;
    struct greeting *greetings;

    pthread_mutex_t engine_lock;
    struct running_engine *engines;
    size_t engine_count;
    size_t engine_capacity;
};

int sf_host_create(struct sf_host **out, struct sf_error *err)
{
    struct sf_host *host = calloc(1, sizeof *host);
    int rc = host ? sf_library_create(&host->library, err) : sf_fail_memory(err);
    if (rc < 0) {
        free(host);
        return rc;
    }
    pthread_mutex_init(&host->engine_lock, NULL);
    *out = host;
    return 0;
}

/* Returns how many go on. When the host is stopping, it waits for them all. */
static size_t reap_greetings(struct sf_host *host)
{
    size_t running = 0;
    for (struct greeting **link = &host->greetings; *link;) {
        struct greeting *greeting = *link;
        if (!greeting->is_over && !host->stopping) {
            running++;
            link = &greeting->next;
            continue;
        }
        pthread_join(greeting->thread, NULL);
        *link = greeting->next;
        free(greeting);
    }
    return running;
}

void sf_host_ask_to_stop(struct sf_host *host)
{
    host->stopping = true;
    pthread_mutex_lock(&host->engine_lock);
    for (size_t i = 0; i < host->engine_count; i++)
        sf_engine_ask_to_stop(host->engines[i].engine);
    pthread_mutex_unlock(&host->engine_lock);
}

/* The lock is held while an engine starts, which must not take for ever either. */
bool sf_host_is_well(struct sf_host *host)
{
    if (pthread_mutex_trylock(&host->engine_lock) != 0)
        return false;
    bool is_well = true;
    for (size_t i = 0; i < host->engine_count; i++)
        is_well &= sf_engine_is_well(host->engines[i].engine);
    pthread_mutex_unlock(&host->engine_lock);
    return is_well;
}

void sf_host_destroy(struct sf_host *host)
{
    if (!host)
        return;
    sf_host_ask_to_stop(host);
    reap_greetings(host);
    sf_host_ask_to_stop(host); /* a greeting may have started an engine */
    for (size_t i = 0; i < host->engine_count; i++)
        sf_engine_destroy(host->engines[i].engine);
    sf_library_destroy(host->library);
    sf_graph_close_unused();
    free(host->engines);
    free(host);
}

static int find_engine(struct sf_host *host, const struct sf_device_id *device,
                       const struct sf_config *config, struct sf_engine **out, struct sf_error *err)
{
    int rc = 0;
    *out = NULL;
    pthread_mutex_lock(&host->engine_lock);
    for (size_t i = 0; i < host->engine_count; i++) {
        const struct running_engine *running = &host->engines[i];
        if (memcmp(&running->device, device, sizeof *device) == 0 &&
            running->memory == config->memory && running->threads == config->threads &&
            running->use_io_uring == config->use_io_uring)
            *out = running->engine;
    }
    if (!*out) {
        rc = sf_grow(&host->engines, &host->engine_capacity, host->engine_count + 1,
                     sizeof *host->engines)
                 ? sf_engine_start(device, config, out, err)
                 : sf_fail_memory(err);
        if (rc == 0)
            host->engines[host->engine_count++] =
                (struct running_engine){ *device, config->memory, config->threads,
                                         config->use_io_uring, *out };
    }
    pthread_mutex_unlock(&host->engine_lock);
    return rc;
}

static struct sf_index_means index_means(const struct sf_host *host, const struct sf_config *config)
{
    return (struct sf_index_means){ config->cache, config->threads, &host->stopping, true, 0 };
}

static int warm_up_pipeline(struct sf_host *host, const struct sf_config *config,
                            const struct sf_pipeline_config *pipeline, struct sf_error *err)
{
    struct sf_index_means means = index_means(host, config);
    means.may_take_long = false; /* that is left to its first trainer, and holds up no other */
    struct sf_source *source = NULL;
    struct sf_graph *graph = NULL;
    int rc = pipeline->graph
                 ? sf_offer_open_graph(pipeline, &(struct sf_device_id){ 0 }, &means, &graph, err)
                 : sf_library_open(host->library, pipeline, &means, &source, err);
    sf_source_release(source);
    sf_graph_release(graph);
    return rc == -EINPROGRESS ? 0 : rc;
}

static int choose_usual_device(const struct sf_config *config, struct sf_device_id *device,
                               struct sf_error *err)
{
    *device = (struct sf_device_id){ .kind = SF_DEVICE_CPU };
    int rc = config->device == SF_CHOOSE_CPU ? 0 : sf_device_find_gpu(0, device, err);
    return rc < 0 && config->device == SF_CHOOSE_CUDA
               ? sf_fail(err, rc, "`device = cuda`, but %s", err->message)
               : 0;
}

int sf_host_try_config(struct sf_host *host, const struct sf_config *config, struct sf_error *err)
{
    for (size_t i = 0; i < config->pipeline_count; i++) {
        int rc = warm_up_pipeline(host, config, &config->pipelines[i], err);
        if (rc < 0)
            return sf_fail(err, rc, "pipeline %s: %s", config->pipelines[i].name, err->message);
    }
    struct sf_device_id device;
    return choose_usual_device(config, &device, err);
}

void sf_host_keep_only(struct sf_host *host, const struct sf_config *config)
{
    sf_library_keep_only(host->library, config);
    sf_graph_keep_only(config);
}

int sf_host_warm_up(struct sf_host *host, const struct sf_config *config, struct sf_error *err)
{
    for (size_t i = 0; i < config->pipeline_count; i++) {
        int rc = warm_up_pipeline(host, config, &config->pipelines[i], err);
        /* Bad data is one pipeline's trouble, and is looked at again when a trainer asks. */
        if (rc == -EBADMSG)
            sf_log(SF_LOG_WARNING, "pipeline %s: %s", config->pipelines[i].name, err->message);
        else if (rc < 0)
            return rc;
    }
    struct sf_device_id device;
    struct sf_engine *engine;
    int rc = sf_board_list_pipelines(config, err);
    if (rc < 0 || (rc = choose_usual_device(config, &device, err)) < 0)
        return rc;
    rc = find_engine(host, &device, config, &engine, err);
    if (rc == 0 || config->device != SF_CHOOSE_AUTO)
        return rc;
    sf_log(SF_LOG_WARNING, "%s", err->message);
    return 0;
}

/* The host's memory is not the device's, except on the CPU. */
static uint64_t backlog_memory(const struct sf_config *config, const struct sf_device_id *device)
{
    return device->kind == SF_DEVICE_CPU ? sf_min(config->memory, 768 * SF_MIB) : config->memory;
}

/* A graph is described on the device that will walk it, or it would be built twice. */
static int choose_device(const struct sf_config *config, struct sf_request *request,
                         struct sf_error *err)
{
    uint32_t flags = request->hello->flags;
    if (flags & SF_HELLO_DESCRIBE && !request->pipeline->graph)
        return 0;
    if (flags & SF_HELLO_NAMES_NO_DEVICE)
        return sf_fail(err, SF_NEEDS_DEVICE, "describing a graph needs a device");
    return sf_hello_device(request->hello, config->device, &request->device, err);
}

static int admit(const struct greeting *greeting, const struct sf_config *config,
                 const struct sf_request *request, struct sf_error *err)
{
    struct sf_admission admission = {
        .client = greeting->client,
        .card = sf_card_post(request->pipeline, &greeting->client.peer, request->hello)
    };
    if (!admission.card)
        return sf_fail_memory(err);
    struct sf_engine *engine = NULL;
    snprintf(admission.pipeline, sizeof admission.pipeline, "%s", request->pipeline->name);
    int rc = sf_offer_open(request, &admission.offer, err);
    admission.offer.plan.quota.limit = config->trainer_memory;
    if (rc == 0)
        rc = find_engine(greeting->host, &request->device, config, &engine, err);
    if (rc == 0)
        rc = sf_engine_admit(engine, &admission, err);
    if (rc < 0) {
        sf_card_remove(admission.card);
        sf_offer_close(&admission.offer);
    }
    return rc;
}

static int describe(const struct greeting *greeting, const struct sf_request *request,
                    struct sf_error *err)
{
    bool may_take_long = request->hello->flags & SF_HELLO_COUNT || request->pipeline->graph;
    struct sf_card *card =
        may_take_long ? sf_card_post(request->pipeline, &greeting->client.peer, request->hello)
                      : NULL;
    int rc = sf_offer_describe(request, &greeting->client, err);
    sf_card_remove(card);
    if (rc == 0)
        sf_client_close(&greeting->client);
    return rc;
}

/* On success the client is no longer the caller's. */
static int answer(const struct greeting *greeting, const struct sf_config *config,
                  struct sf_error *err)
{
    if (greeting->hello.flags & SF_HELLO_STATUS)
        return sf_report_answer(&greeting->client, config, err);
    size_t index = 0;
    int rc =
        sf_access_find_pipeline(&greeting->client, config, greeting->hello.pipeline, &index, err);
    if (rc == 0)
        rc = sf_seat_take(&greeting->client, greeting->hello.flags, config, err);
    struct sf_request request = { .client = &greeting->client,
                                  .hello = &greeting->hello,
                                  .generation = greeting->generation,
                                  .pipeline = &config->pipelines[index],
                                  .library = greeting->host->library,
                                  .means = index_means(greeting->host, config) };
    if (rc < 0 || (rc = choose_device(config, &request, err)) < 0)
        return rc;
    if (!request.pipeline->graph)
        request.means.backlog_memory = backlog_memory(config, &request.device);
    return greeting->hello.flags & SF_HELLO_DESCRIBE ? describe(greeting, &request, err)
                                                     : admit(greeting, config, &request, err);
}

static int answer_by_recipe(const struct greeting *greeting, struct sf_error *err)
{
    struct sf_recipe *recipe = NULL;
    struct sf_config config;
    int rc = sf_recipe_read(greeting->recipe, &recipe, err);
    close(greeting->recipe);
    if (rc == 0)
        rc = sf_config_load_recipe(recipe, greeting->hello.pipeline, &config, err);
    free(recipe);
    if (rc != 0)
        return rc;
    rc = answer(greeting, &config, err);
    sf_config_free(&config);
    return rc;
}

static void *greet(void *argument)
{
    struct greeting *greeting = argument;
    struct sf_generation *generation = greeting->generation = sf_generation_current();
    struct sf_error err;
    if ((generation ? answer(greeting, &generation->config, &err)
                    : answer_by_recipe(greeting, &err)) < 0)
        sf_client_refuse(&greeting->client, &err);
    sf_generation_release(generation);
    greeting->is_over = true;
    return NULL;
}

int sf_host_greet(struct sf_host *host, const struct sf_client *client,
                  const struct sf_hello *hello, int recipe, struct sf_error *err)
{
    int rc = sf_hello_check(hello, err);
    if (rc < 0)
        return rc;
    struct greeting *greeting =
        reap_greetings(host) < MOST_GREETINGS ? malloc(sizeof *greeting) : NULL;
    if (greeting)
        *greeting = (struct greeting){ .host = host,
                                       .client = *client,
                                       .hello = *hello,
                                       .recipe = recipe,
                                       .next = host->greetings };
    if (!greeting || pthread_create(&greeting->thread, NULL, greet, greeting) != 0) {
        free(greeting);
        return sf_fail(err, -EBUSY,
                       "too many trainers are attaching at once, or the service is out of host "
                       "memory; try again");
    }
    host->greetings = greeting;
    return 0;
}
