#include "consumer/options.h"

#include <stdio.h>
#include <string.h>

#include "base/sizes.h"

static int check_size(const struct slotfeed_options *options, struct sf_error *err)
{
    if (options->size < sizeof *options)
        return sf_fail(err, -EINVAL, "the options must start from SLOTFEED_OPTIONS_INIT");
    for (size_t at = sizeof *options; at < options->size; at++)
        if (((const unsigned char *)options)[at] != 0)
            return sf_fail(err, -EINVAL, "an option is newer than libslotfeed " SF_VERSION);
    return 0;
}

static int check_values(const struct slotfeed_options *options, struct sf_error *err)
{
    if (!options->target && options->setting_count == 0)
        return sf_fail(err, -EINVAL,
                       "no target: name a service's socket or an INI file, or give settings");
    for (size_t i = 0; i < options->setting_count; i++)
        if (!options->settings || !options->settings[i])
            return sf_fail(err, -EINVAL, "setting %zu of %zu is NULL", i, options->setting_count);
    if (options->pipeline && strlen(options->pipeline) >= SF_NAME_BYTES)
        return sf_fail(err, -EINVAL, "a pipeline's name has at most %d bytes", SF_NAME_BYTES - 1);
    if ((unsigned)options->device > SLOTFEED_DEVICE_CUDA)
        return sf_fail(err, -EINVAL, "%d is not an enum slotfeed_device", (int)options->device);
    if ((unsigned)options->shuffle > SLOTFEED_SHUFFLE_OFF)
        return sf_fail(err, -EINVAL, "%d is not an enum slotfeed_shuffle", (int)options->shuffle);
    if ((unsigned)options->drop_last > SLOTFEED_DROP_LAST_OFF)
        return sf_fail(err, -EINVAL, "%d is not an enum slotfeed_drop_last",
                       (int)options->drop_last);
    if (options->batch_size > SF_MAX_BATCH_SIZE)
        return sf_fail(err, -EINVAL, "batch_size is %u, but can be at most %d", options->batch_size,
                       SF_MAX_BATCH_SIZE);
    if (options->world > SF_MAX_WORLD)
        return sf_fail(err, -EINVAL, "world is %u, but can be at most %d", options->world,
                       SF_MAX_WORLD);
    uint32_t world = options->world ? options->world : 1;
    if (options->rank >= world)
        return sf_fail(err, -EINVAL, "rank is %u, but must be below world, which is %u",
                       options->rank, world);
    return 0;
}

/* One that was saved before a lone rank's first batch, with `skip`, has no window and row. */
static int read_position(const char *text, struct sf_hello *hello, struct sf_error *err)
{
    struct sf_position *position = &hello->position;
    struct sf_progress *progress = &position->progress;
    int rc = sf_position_from_text(text, position, err);
    bool stays_alone = hello->world <= 1 && position->world == 1 && position->stretch_count == 0;
    if (rc == 0 && stays_alone && progress->window == 0 && progress->row == 0) {
        hello->skip += sf_min(progress->batch, UINT64_MAX - hello->skip);
        progress->batch = 0;
    }
    return rc;
}

int sf_compose_hello(const struct slotfeed_options *options, struct sf_hello *hello,
                     struct sf_error *err)
{
    int rc = check_size(options, err);
    if (rc == 0)
        rc = check_values(options, err);
    if (rc < 0)
        return rc;
    snprintf(hello->pipeline, sizeof hello->pipeline, "%s",
             options->pipeline ? options->pipeline : "");
    hello->flags = (options->shuffle == SLOTFEED_SHUFFLE_ON ? SF_HELLO_SHUFFLE_ON : 0) |
                   (options->shuffle == SLOTFEED_SHUFFLE_OFF ? SF_HELLO_SHUFFLE_OFF : 0) |
                   (options->drop_last == SLOTFEED_DROP_LAST_ON ? SF_HELLO_DROP_LAST_ON : 0) |
                   (options->drop_last == SLOTFEED_DROP_LAST_OFF ? SF_HELLO_DROP_LAST_OFF : 0) |
                   (options->has_seed ? SF_HELLO_HAS_SEED : 0) |
                   (options->position ? SF_HELLO_HAS_POSITION : 0);
    hello->batch_size = options->batch_size;
    hello->seed = options->has_seed ? options->seed : 0;
    hello->epoch = options->epoch;
    hello->skip = options->skip;
    hello->epochs = options->epochs;
    hello->rank = options->rank;
    hello->world = options->world;
    return options->position ? read_position(options->position, hello, err) : 0;
}

int sf_choose_device(const struct slotfeed_options *options, struct sf_hello *hello,
                     struct sf_error *err)
{
    if (options->device == SLOTFEED_DEVICE_CPU)
        return 0;
    int rc = sf_device_find_gpu(options->device_index, &hello->device, err);
    if (options->device == SLOTFEED_DEVICE_CUDA)
        return rc;
    if (rc == 0)
        hello->flags |= SF_HELLO_ACCEPTS_CPU;
    return 0;
}
