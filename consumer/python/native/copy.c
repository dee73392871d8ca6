#include "consumer/python/native/copy.h"

#include <stdlib.h>

#include "base/sizes.h"
#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"
#include "consumer/tensor_extent.h"
#include "kernels/device/device.h"

enum { ALIGNMENT = 256 };

struct copy {
    struct sf_lease lease;
    struct sf_device device;
    void *memory;
    size_t bytes;
};

/* Remembers the thread's last GPU, because finding one takes milliseconds. */
static int open_device(int gpu, struct sf_device *device, struct sf_error *err)
{
    static _Thread_local struct sf_device last;
    *device = (struct sf_device){ 0 };
    if (gpu == SF_NO_GPU)
        return 0;
    if (last.gpu && last.ordinal == gpu) {
        *device = last;
        return 0;
    }
    struct sf_device_id id;
    int rc = sf_device_find_gpu(gpu, &id, err);
    if (rc == 0)
        rc = sf_device_open(device, &id, NULL, err);
    if (rc == 0)
        last = *device;
    return rc;
}

static bool end_copy(struct sf_lease *lease)
{
    struct copy *copy = (struct copy *)lease;
    if (lease->gpu == SF_NO_GPU) {
        free(copy->memory);
    } else if (copy->memory) {
        PyThreadState *thread = sf_release_gil();
        sf_device_free(&copy->device, copy->memory, copy->bytes);
        sf_take_gil(thread);
    }
    free(copy);
    return true;
}

static int download(const struct sf_view *view, struct sf_device *device, void *host,
                    struct sf_error *err)
{
    if (!sf_view_has_gaps(view))
        return sf_device_download(device, host, view->tensor.data, sf_extent_bytes(&view->tensor),
                                  err);
    struct slotfeed_error failure;
    int rc = slotfeed_batch_download(view->batch, &view->tensor, host, &failure);
    return rc < 0 ? sf_fail(err, rc, "%s", failure.message) : 0;
}

/* Goes by way of the host, so that the reader needs no kernels. */
static int fill(struct copy *copy, const struct sf_view *view, bool as_differences,
                struct sf_error *err)
{
    int rc = open_device(view->lease->gpu, &copy->device, err);
    if (rc < 0)
        return rc;
    int32_t *host = aligned_alloc(ALIGNMENT, sf_round_up(copy->bytes + sizeof *host, ALIGNMENT));
    if (!host)
        return sf_fail_memory(err);
    rc = download(view, &copy->device, host, err);
    for (size_t i = 0; rc == 0 && as_differences && i < copy->bytes / sizeof *host; i++)
        host[i] = (int32_t)((uint32_t)host[i + 1] - (uint32_t)host[i]);
    if (copy->lease.gpu == SF_NO_GPU) {
        copy->memory = host;
        return rc;
    }
    if (rc == 0)
        rc = sf_device_alloc(&copy->device, copy->bytes, &copy->memory, err);
    if (rc == 0)
        rc = sf_device_download(&copy->device, copy->memory, host, copy->bytes, err);
    free(host);
    return rc;
}

static PyObject *make_copy(const struct sf_view *view, int gpu, bool as_differences)
{
    struct copy *copy = calloc(1, sizeof *copy);
    if (!copy)
        return PyErr_NoMemory();
    sf_lease_init(&copy->lease, gpu, end_copy);
    struct slotfeed_tensor tensor = view->tensor;
    tensor.shape[0] -= as_differences;
    tensor.strides[0] = tensor.ndim == 2 ? tensor.shape[1] : 1;
    copy->bytes = sf_extent_bytes(&tensor);

    struct sf_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = copy->bytes > 0 ? fill(copy, view, as_differences, &err) : 0;
    sf_take_gil(thread);

    tensor.data = copy->memory;
    PyObject *result = rc < 0 ? sf_raise(rc, err.message)
                              : sf_view_new(&(struct sf_view){ tensor, &copy->lease, NULL });
    sf_lease_drop(&copy->lease);
    return result;
}

PyObject *sf_copy_view(const struct sf_view *view, int gpu)
{
    return make_copy(view, gpu, false);
}

PyObject *sf_copy_differences(const struct sf_view *offsets)
{
    return make_copy(offsets, offsets->lease->gpu, true);
}
