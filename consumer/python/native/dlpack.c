#include "consumer/python/native/dlpack.h"

#include <stdlib.h>
#include <string.h>

#include "consumer/tensor_extent.h"

/* The layouts and numbers of DLPack 1.0. */
enum { DL_CPU = 1, DL_CUDA = 2 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };
enum { DL_IS_COPIED = 1 << 1 };

struct dl_tensor {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t ndim;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides;
    uint64_t byte_offset;
};

struct dl_legacy {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *self);
};

struct dl_versioned {
    uint32_t major;
    uint32_t minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    struct dl_tensor tensor;
};

static const char legacy_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

struct exported {
    union {
        struct dl_legacy legacy;
        struct dl_versioned versioned;
    };
    struct slotfeed_tensor tensor; /* holds the shape and the strides */
    struct sf_lease *lease;
};

static void delete_exported(struct exported *exported)
{
    if (exported->lease)
        sf_lease_drop(exported->lease);
    free(exported);
}

static void delete_legacy(struct dl_legacy *self)
{
    delete_exported(self->context);
}

static void delete_versioned(struct dl_versioned *self)
{
    delete_exported(self->context);
}

/* A consumer renames the capsule, and calls the deleter itself. */
static void destroy_capsule(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);
    if (name && (strcmp(name, legacy_name) == 0 || strcmp(name, versioned_name) == 0))
        delete_exported(PyCapsule_GetPointer(capsule, name));
}

static struct dl_tensor describe(struct slotfeed_tensor *tensor, int gpu)
{
    static const uint8_t codes[] = { [SF_KIND_SIGNED] = DL_INT,
                                     [SF_KIND_UNSIGNED] = DL_UINT,
                                     [SF_KIND_FLOAT] = DL_FLOAT,
                                     [SF_KIND_BFLOAT] = DL_BFLOAT,
                                     [SF_KIND_BOOL] = DL_BOOL };
    return (struct dl_tensor){
        .data = tensor->data,
        .device_type = gpu == SF_NO_GPU ? DL_CPU : DL_CUDA,
        .device_id = gpu == SF_NO_GPU ? 0 : gpu,
        .ndim = tensor->ndim,
        .type_code = codes[sf_dtype_info(tensor->dtype)->kind],
        .type_bits = (uint8_t)(8 * sf_element_bytes(tensor->dtype)),
        .type_lanes = 1,
        .shape = tensor->shape,
        .strides = tensor->strides,
    };
}

PyObject *sf_dlpack_export(const struct sf_view *view, enum sf_capsule_kind kind)
{
    struct exported *exported = malloc(sizeof *exported);
    if (!exported)
        return PyErr_NoMemory();
    exported->tensor = view->tensor;
    /* An empty tensor needs no memory, and some consumers never call its deleter. */
    exported->lease = view->tensor.data ? sf_lease_share(view->lease) : NULL;

    struct dl_tensor tensor = describe(&exported->tensor, view->lease->gpu);
    if (kind == SF_CAPSULE_LEGACY)
        exported->legacy = (struct dl_legacy){ tensor, exported, delete_legacy };
    else
        exported->versioned =
            (struct dl_versioned){ .major = 1,
                                   .context = exported,
                                   .deleter = delete_versioned,
                                   .flags = kind == SF_CAPSULE_VERSIONED_COPY ? DL_IS_COPIED : 0,
                                   .tensor = tensor };
    const char *name = kind == SF_CAPSULE_LEGACY ? legacy_name : versioned_name;
    PyObject *capsule = PyCapsule_New(exported, name, destroy_capsule);
    if (!capsule)
        delete_exported(exported);
    return capsule;
}
