#include "kernels/device/cuda.h"

#if SF_WITH_CUDA
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/sizes.h"
#include "kernels/device/ops.h"

int sf_cuda_check(cudaError_t status, const char *action, struct sf_error *err)
{
    if (status == cudaSuccess)
        return 0;
    cudaGetLastError(); /* or the next launch would be blamed for it */
    if (status == cudaErrorMemoryAllocation)
        return sf_fail(err, -ENOMEM, "cannot %s: the GPU is full; lower [service] memory", action);
    return sf_fail(err, -EIO, "cannot %s: %s", action, cudaGetErrorString(status));
}

/* NULL if the driver is older than `version`. */
static void *driver_function(const char *name, unsigned version)
{
    void *function = NULL;
    if (cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault, NULL) !=
        cudaSuccess)
        cudaGetLastError();
    return function;
}

/* NULL in a thread that has not used a device yet. */
static void *current_context(void)
{
    typedef int (*get_context_function)(void **);
    static _Thread_local get_context_function get_context;
    void *context = NULL;
    if (!get_context)
        get_context = (get_context_function)driver_function("cuCtxGetCurrent", 4000);
    return get_context && get_context(&context) == 0 ? context : NULL;
}

int sf_cuda_enter(const struct sf_device *device)
{
    int current = -1;
    if (cudaGetDevice(&current) == cudaSuccess && current == device->ordinal)
        return -1;
    /* Going back to a device that the thread never chose would make a context on it. */
    int earlier = current_context() ? current : -1;
    cudaSetDevice(device->ordinal);
    return earlier;
}

void sf_cuda_leave(const int *earlier)
{
    if (*earlier >= 0)
        cudaSetDevice(*earlier);
}

static int gpu_alloc(struct sf_device *device, size_t bytes, void **out, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaMalloc(out, bytes), "allocate GPU memory", err);
}

static void gpu_free(struct sf_device *device, void *memory)
{
    SF_CUDA_USE(device);
    cudaFree(memory);
}

static int gpu_pin(struct sf_device *device, void *memory, size_t bytes, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaHostRegister(memory, bytes, cudaHostRegisterDefault),
                         "pin host memory", err);
}

static void gpu_unpin(struct sf_device *device, void *memory)
{
    SF_CUDA_USE(device);
    cudaHostUnregister(memory);
}

static int gpu_reach(struct sf_device *device, const void *memory, void **out, struct sf_error *err)
{
    SF_CUDA_USE(device);
    struct cudaPointerAttributes found;
    int rc = sf_cuda_check(cudaPointerGetAttributes(&found, memory), "look up an address", err);
    if (rc < 0)
        return rc;
    if (found.type == cudaMemoryTypeUnregistered)
        return sf_fail(err, -EINVAL, "the GPU cannot use host memory that is not pinned");
    if (found.type == cudaMemoryTypeDevice && found.device != device->ordinal)
        return sf_fail(err, -EINVAL, "the memory is on GPU %d, not %d", found.device,
                       device->ordinal);

    if (found.type == cudaMemoryTypeHost)
        return sf_cuda_check(cudaHostGetDevicePointer(out, (void *)memory, 0), "map pinned memory",
                             err);
    return 0;
}

static int gpu_stream_create(struct sf_device *device, struct sf_stream **out, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaStreamCreateWithFlags((cudaStream_t *)out, cudaStreamNonBlocking),
                         "create a CUDA stream", err);
}

static void gpu_stream_destroy(struct sf_device *device, struct sf_stream *stream)
{
    SF_CUDA_USE(device);
    cudaStreamDestroy((cudaStream_t)stream);
}

static int gpu_stream_wait(struct sf_device *device, struct sf_stream *stream, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaStreamSynchronize((cudaStream_t)stream), "finish GPU work", err);
}

/* Our own, because the default pool keeps nothing between waits, and its settings are the
 * trainer's. */
static cudaError_t create_pool(int ordinal, cudaMemPool_t *out)
{
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = { .type = cudaMemLocationTypeDevice, .id = ordinal },
    };
    uint64_t kept_bytes = 256 * SF_MIB;
    cudaError_t status = cudaMemPoolCreate(out, &properties);
    return status == cudaSuccess
               ? cudaMemPoolSetAttribute(*out, cudaMemPoolAttrReleaseThreshold, &kept_bytes)
               : status;
}

/* One pool for each GPU, which lasts as long as the process. */
static int find_pool(int ordinal, cudaMemPool_t *out, struct sf_error *err)
{
    enum { MOST_GPUS = 256 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudaMemPool_t pools[MOST_GPUS];
    if (ordinal >= MOST_GPUS)
        return sf_fail(err, -ENODEV, "only the first %d GPUs can be used", MOST_GPUS);
    pthread_mutex_lock(&lock);
    cudaError_t status = pools[ordinal] ? cudaSuccess : create_pool(ordinal, &pools[ordinal]);
    *out = pools[ordinal];
    pthread_mutex_unlock(&lock);
    return sf_cuda_check(status, "create a pool of GPU memory", err);
}

static int gpu_stream_alloc(struct sf_device *device, struct sf_stream *stream, size_t bytes,
                            void **out, struct sf_error *err)
{
    SF_CUDA_USE(device);
    cudaMemPool_t pool = NULL;
    int rc = find_pool(device->ordinal, &pool, err);
    if (rc < 0)
        return rc;
    return sf_cuda_check(cudaMallocFromPoolAsync(out, bytes, pool, (cudaStream_t)stream),
                         "allocate GPU memory", err);
}

static void gpu_stream_free(struct sf_device *device, struct sf_stream *stream, void *memory)
{
    SF_CUDA_USE(device);
    cudaFreeAsync(memory, (cudaStream_t)stream);
}

static int gpu_copy(struct sf_device *device, struct sf_stream *stream, void *to, const void *from,
                    size_t bytes, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, (cudaStream_t)stream),
                         "copy between host and GPU", err);
}

static int gpu_download(struct sf_device *device, void *to, const void *from, size_t bytes,
                        struct sf_error *err)
{
    struct sf_stream *own = (struct sf_stream *)cudaStreamPerThread;
    int rc = gpu_copy(device, own, to, from, bytes, err);
    return rc < 0 ? rc : gpu_stream_wait(device, own, err);
}

static int gpu_call(struct sf_device *device, struct sf_stream *stream, void (*function)(void *),
                    void *context, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaLaunchHostFunc((cudaStream_t)stream, function, context),
                         "queue work for the host", err);
}

static int gpu_event_create(struct sf_device *device, struct sf_event **out, struct sf_error *err)
{
    SF_CUDA_USE(device);
    /* Only a producer waits long on its events; a trainer wants the cheapest record. */
    unsigned flags = cudaEventDisableTiming | (device->threads ? cudaEventBlockingSync : 0);
    return sf_cuda_check(cudaEventCreateWithFlags((cudaEvent_t *)out, flags), "create a CUDA event",
                         err);
}

static void gpu_event_destroy(struct sf_device *device, struct sf_event *event)
{
    SF_CUDA_USE(device);
    cudaEventDestroy((cudaEvent_t)event);
}

static int gpu_event_record(struct sf_device *device, struct sf_event *event,
                            struct sf_stream *stream, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaEventRecord((cudaEvent_t)event, (cudaStream_t)stream),
                         "record a CUDA event", err);
}

static int gpu_event_record_all(struct sf_device *device, struct sf_event *event,
                                struct sf_error *err)
{
    typedef int (*record_function)(void *context, void *event);
    static _Thread_local record_function record;
    SF_CUDA_USE(device);
    if (!record)
        record = (record_function)driver_function("cuCtxRecordEvent", 12050);
    /* With an older driver, finishing the work makes the event's last record true of it too. */
    if (!record)
        return sf_cuda_check(cudaDeviceSynchronize(), "finish GPU work", err);
    if (!current_context())
        cudaSetDevice(device->ordinal);
    /* The driver and the runtime number their errors alike. */
    return sf_cuda_check((cudaError_t)record(current_context(), event),
                         "record a CUDA event on all streams", err);
}

static int gpu_event_done(struct sf_device *device, struct sf_event *event, struct sf_error *err)
{
    SF_CUDA_USE(device);
    cudaError_t status = cudaEventQuery((cudaEvent_t)event);
    if (status == cudaSuccess || status == cudaErrorNotReady)
        return status == cudaSuccess;
    return sf_cuda_check(status, "finish GPU work", err);
}

static int gpu_event_wait(struct sf_device *device, struct sf_event *event, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaEventSynchronize((cudaEvent_t)event), "finish GPU work", err);
}

static int gpu_stream_follow(struct sf_device *device, struct sf_stream *stream,
                             struct sf_event *event, struct sf_error *err)
{
    SF_CUDA_USE(device);
    return sf_cuda_check(cudaStreamWaitEvent((cudaStream_t)stream, (cudaEvent_t)event, 0),
                         "order two CUDA streams", err);
}

static const struct sf_device_ops cuda_ops = {
    .alloc = gpu_alloc,
    .free = gpu_free,
    .pin = gpu_pin,
    .unpin = gpu_unpin,
    .reach = gpu_reach,
    .stream_create = gpu_stream_create,
    .stream_destroy = gpu_stream_destroy,
    .stream_wait = gpu_stream_wait,
    .stream_alloc = gpu_stream_alloc,
    .stream_free = gpu_stream_free,
    .copy = gpu_copy,
    .call = gpu_call,
    .download = gpu_download,
    .event_create = gpu_event_create,
    .event_destroy = gpu_event_destroy,
    .event_record = gpu_event_record,
    .event_record_all = gpu_event_record_all,
    .event_done = gpu_event_done,
    .event_wait = gpu_event_wait,
    .stream_follow = gpu_stream_follow,
};

static int describe_gpu(int ordinal, struct cudaDeviceProp *properties, struct sf_error *err)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && (ordinal < 0 || ordinal >= count))
        return sf_fail(err, -ENODEV, "there is no GPU %d: this process sees %d", ordinal, count);
    if (status == cudaSuccess)
        status = cudaGetDeviceProperties(properties, ordinal);
    if (status == cudaSuccess)
        return 0;
    cudaGetLastError();
    return sf_fail(err, -ENODEV, "no GPU can be used: %s",
                   status == cudaErrorInsufficientDriver
                       ? "the NVIDIA driver is missing, or older than this build's CUDA"
                       : cudaGetErrorString(status));
}

int sf_device_find_gpu(int ordinal, struct sf_device_id *id, struct sf_error *err)
{
    struct cudaDeviceProp properties;
    int rc = describe_gpu(ordinal, &properties, err);
    if (rc < 0)
        return rc;
    id->kind = SF_DEVICE_CUDA;
    memcpy(id->uuid, properties.uuid.bytes, sizeof id->uuid);
    return 0;
}

int sf_cuda_open(struct sf_device *device, struct sf_error *err)
{
    struct cudaDeviceProp properties;
    int rc;
    while ((rc = describe_gpu(device->ordinal, &properties, err)) == 0 &&
           memcmp(properties.uuid.bytes, device->id.uuid, sizeof device->id.uuid) != 0)
        device->ordinal++;
    if (rc < 0 && device->ordinal > 0)
        return sf_fail(err, -ENODEV,
                       "the service cannot see the trainer's GPU; check its CUDA_VISIBLE_DEVICES");
    if (rc < 0)
        return rc;

    device->gpu = &cuda_ops;
    device->processors = (unsigned)properties.multiProcessorCount;
    device->burst_bytes = 64 * SF_MIB;
    device->memory_bytes = properties.totalGlobalMem;
    snprintf(device->name, sizeof device->name, "%.127s", properties.name);
    return sf_cuda_check(cudaInitDevice(device->ordinal, 0, 0), "start using the GPU", err);
}
#endif
