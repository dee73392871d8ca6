#include "producer/service/hello.h"

#include <inttypes.h>
#include <stdlib.h>

#include "producer/config/stream_path.h"
#include "producer/slots/split.h"

static uint32_t world_of(const struct sf_hello *hello)
{
    return hello->world ? hello->world : 1;
}

int sf_hello_check(const struct sf_hello *hello, struct sf_error *err)
{
    if (hello->flags & ~SF_HELLO_KNOWN_FLAGS || hello->device.kind > SF_DEVICE_CUDA)
        return sf_fail(err, -EPROTO,
                       "the trainer asks for something that this service does not know");
    if (hello->batch_size > SF_MAX_BATCH_SIZE)
        return sf_fail(err, -EINVAL, "batch_size is above %d, the limit", SF_MAX_BATCH_SIZE);
    if (hello->world > SF_MAX_WORLD)
        return sf_fail(err, -EINVAL, "world is above %d, the limit", SF_MAX_WORLD);
    if (hello->rank >= world_of(hello))
        return sf_fail(err, -EINVAL, "rank %" PRIu32 " is not below world, which is %" PRIu32,
                       hello->rank, world_of(hello));
    return 0;
}

int sf_hello_device(const struct sf_hello *hello, enum sf_device_choice allowed,
                    struct sf_device_id *out, struct sf_error *err)
{
    bool asks_for_gpu = hello->device.kind == SF_DEVICE_CUDA;
    bool gets_gpu = asks_for_gpu && allowed != SF_CHOOSE_CPU;
    if (asks_for_gpu && !gets_gpu && !(hello->flags & SF_HELLO_ACCEPTS_CPU))
        return sf_fail(err, -ENODEV,
                       "the trainer asks for a GPU, but the service has `device = cpu`");
    if (!asks_for_gpu && allowed == SF_CHOOSE_CUDA)
        return sf_fail(
            err, -ENODEV,
            "the service has `device = cuda`, but the trainer has no GPU or asks for the "
            "CPU; set `device = auto` to serve both");
    *out = gets_gpu ? hello->device : (struct sf_device_id){ .kind = SF_DEVICE_CPU };
    return 0;
}

static bool overridden(bool configured, uint32_t flags, uint32_t on, uint32_t off)
{
    return flags & on || (configured && !(flags & off));
}

const char *sf_hello_need_to_seek(const struct sf_hello *hello,
                                  const struct sf_pipeline_config *pipeline)
{
    if (world_of(hello) > 1)
        return "sharded; give each rank a stream of its own, with world = 1";
    if (hello->flags & SF_HELLO_HAS_POSITION &&
        (hello->position.progress.batch > 0 || hello->position.stretch_count > 0))
        return "resumed; start without a position";
    if (overridden(pipeline->shuffle, hello->flags, SF_HELLO_SHUFFLE_ON, SF_HELLO_SHUFFLE_OFF))
        return "shuffled; turn shuffle off";
    if (sf_splits_in_order(pipeline))
        return "split in order; set `split_by = random`";
    return hello->flags & SF_HELLO_COUNT ? "counted, so its epochs have no length" : NULL;
}

int sf_hello_check_stream(const struct sf_hello *hello, const struct sf_pipeline_config *pipeline,
                          struct sf_error *err)
{
    const char *need = sf_hello_need_to_seek(hello, pipeline);
    if (!need && (hello->flags & SF_HELLO_HAS_POSITION || hello->skip))
        need = "resumed; start without a position, and skip nothing";
    char *path = need ? sf_stream_path(pipeline) : NULL;
    int rc = path ? sf_fail(err, -ESPIPE, "%s is a stream, which cannot be %s", path, need) : 0;
    free(path);
    return rc;
}

struct sf_plan sf_hello_plan(const struct sf_hello *hello,
                             const struct sf_pipeline_config *pipeline, struct sf_identity identity)
{
    identity.drop_last = overridden(pipeline->drop_last, hello->flags, SF_HELLO_DROP_LAST_ON,
                                    SF_HELLO_DROP_LAST_OFF);
    identity.shuffle =
        overridden(pipeline->shuffle, hello->flags, SF_HELLO_SHUFFLE_ON, SF_HELLO_SHUFFLE_OFF);
    identity.seed = hello->flags & SF_HELLO_HAS_SEED ? hello->seed : pipeline->seed;
    return (struct sf_plan){
        .start = { .identity = identity,
                   .world = world_of(hello),
                   .batch_size = hello->batch_size ? hello->batch_size : pipeline->batch_size,
                   .progress.epoch = hello->epoch },
        .rank = hello->rank,
        .epochs = hello->epochs,
        .skip = hello->skip,
        .reads_once = hello->flags & SF_HELLO_READS_ONCE,
    };
}
