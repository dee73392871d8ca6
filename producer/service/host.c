#include "producer/service/host.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "producer/service/engine.h"

struct running_engine {
    struct sf_device_id device;
    struct sf_engine *engine;
};

struct sf_host {
    struct sf_config config;
    struct sf_threads *threads;
    struct sf_source **sources; /* one per pipeline, or NULL while it is not open */
    struct running_engine *engines;
    size_t engine_count;
    size_t engine_capacity;
};

static const struct sf_device_id cpu = { .kind = SF_DEVICE_CPU };

int sf_host_create(const char *config_path, struct sf_host **out, struct sf_error *err)
{
    struct sf_host *host = calloc(1, sizeof *host);
    if (!host)
        return sf_fail_memory(err);
    int rc = sf_config_load(config_path, &host->config, err);
    if (rc < 0) {
        free(host);
        return rc;
    }
    host->sources = calloc(host->config.pipeline_count, sizeof(struct sf_source *));
    rc = host->sources ? sf_threads_create(host->config.threads, &host->threads, err)
                       : sf_fail_memory(err);
    if (rc < 0) {
        sf_host_destroy(host);
        return rc;
    }
    *out = host;
    return 0;
}

void sf_host_destroy(struct sf_host *host)
{
    if (!host)
        return;
    for (size_t i = 0; i < host->engine_count; i++)
        sf_engine_ask_to_stop(host->engines[i].engine);
    for (size_t i = 0; i < host->engine_count; i++)
        sf_engine_destroy(host->engines[i].engine);
    for (size_t i = 0; host->sources && i < host->config.pipeline_count; i++)
        sf_source_release(host->sources[i]);
    sf_threads_destroy(host->threads);
    sf_config_free(&host->config);
    free(host->engines);
    free(host->sources);
    free(host);
}

const struct sf_config *sf_host_config(const struct sf_host *host)
{
    return &host->config;
}

static int find_engine(struct sf_host *host, const struct sf_device_id *device,
                       struct sf_engine **out, struct sf_error *err)
{
    for (size_t i = 0; i < host->engine_count; i++) {
        *out = host->engines[i].engine;
        if (memcmp(&host->engines[i].device, device, sizeof *device) == 0)
            return 0;
    }
    if (!sf_grow(&host->engines, &host->engine_capacity, host->engine_count + 1,
                 sizeof *host->engines))
        return sf_fail_memory(err);
    int rc = sf_engine_start(device, &host->config, host->threads, out, err);
    if (rc == 0)
        host->engines[host->engine_count++] = (struct running_engine){ *device, *out };
    return rc;
}

static int choose_engine(struct sf_host *host, const struct sf_hello *hello, struct sf_engine **out,
                         struct sf_error *err)
{
    enum sf_device_choice allowed = host->config.device;
    bool asks_for_gpu = hello->device.kind == SF_DEVICE_CUDA;
    bool accepts_cpu = !asks_for_gpu || hello->flags & SF_HELLO_ACCEPTS_CPU;
    if (asks_for_gpu && allowed != SF_CHOOSE_CPU)
        return find_engine(host, &hello->device, out, err);
    if (!accepts_cpu)
        return sf_fail(err, -ENODEV,
                       "the trainer asks for a GPU, but the service has `device = cpu`");
    if (allowed == SF_CHOOSE_CUDA)
        return sf_fail(
            err, -ENODEV,
            "the service has `device = cuda`, but the trainer has no GPU or asks for the "
            "CPU; set `device = auto` to serve both");
    return find_engine(host, &cpu, out, err);
}

/* Trainers already attached keep the source that they have. */
static int refresh_source(struct sf_host *host, size_t pipeline, struct sf_error *err)
{
    struct sf_source **source = &host->sources[pipeline];
    if (*source && sf_source_is_current(*source))
        return 0;
    sf_source_release(*source);
    *source = NULL;
    return sf_source_open(&host->config.pipelines[pipeline], host->threads, source, err);
}

int sf_host_warm_up(struct sf_host *host, struct sf_error *err)
{
    for (size_t i = 0; i < host->config.pipeline_count; i++) {
        int rc = refresh_source(host, i, err);
        /* Bad data is one pipeline's trouble, and is looked at again when a trainer asks. */
        if (rc == -EBADMSG)
            sf_log(SF_LOG_WARNING, "pipeline %s: %s", host->config.pipelines[i].name, err->message);
        else if (rc < 0)
            return rc;
    }
    struct sf_device_id device = cpu;
    if (host->config.device != SF_CHOOSE_CPU) {
        int rc = sf_device_find_gpu(0, &device, err);
        if (rc < 0 && host->config.device == SF_CHOOSE_CUDA)
            return sf_fail(err, rc, "`device = cuda`, but %s", err->message);
    }
    struct sf_engine *engine;
    int rc = find_engine(host, &device, &engine, err);
    if (rc == 0 || host->config.device != SF_CHOOSE_AUTO)
        return rc;
    sf_log(SF_LOG_WARNING, "%s", err->message);
    return 0;
}

void sf_host_greet(struct sf_host *host, const struct sf_client *client,
                   const struct sf_hello *hello)
{
    struct sf_error err;
    size_t pipeline = 0;
    struct sf_engine *engine = NULL;
    int rc = sf_config_find_pipeline(&host->config, hello->pipeline, &pipeline, &err);
    if (rc == 0 && (hello->flags & ~SF_HELLO_KNOWN_FLAGS || hello->device.kind > SF_DEVICE_CUDA))
        rc = sf_fail(&err, -EPROTO,
                     "the trainer asks for something that this service does not know");
    if (rc == 0 && hello->batch_size > SF_MAX_BATCH_SIZE)
        rc = sf_fail(&err, -EINVAL, "batch_size is above %d, the limit", SF_MAX_BATCH_SIZE);
    if (rc == 0)
        rc = refresh_source(host, pipeline, &err);
    if (rc == 0)
        rc = choose_engine(host, hello, &engine, &err);
    if (rc == 0)
        sf_engine_admit(engine, client, hello, host->sources[pipeline]);
    else
        sf_client_refuse(client, &err);
}
