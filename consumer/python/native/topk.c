/* slotfeed_topk.h, with addresses as numbers. */
#include "consumer/python/native/topk.h"

#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"
#include "slotfeed_topk.h"

struct topk_object {
    PyObject base;
    struct slotfeed_topk *pooler;
};

static PyTypeObject *topk_type;

static struct slotfeed_topk *pooler_of(PyObject *self)
{
    return ((struct topk_object *)self)->pooler;
}

/* A converter for "O&". */
static int to_call(PyObject *fields, struct slotfeed_topk_call *call)
{
    return PyArg_ParseTuple(fields, "KO&O&iO&", &call->k, sf_to_address, &call->results,
                            sf_to_address, &call->indices, &call->sizes, sf_to_address,
                            &call->stream);
}

static int to_four(PyObject *fields, uint64_t *numbers)
{
    return PyArg_ParseTuple(fields, "KKKK", numbers, numbers + 1, numbers + 2, numbers + 3);
}

static PyObject *planes(PyObject *self, PyObject *arguments)
{
    struct slotfeed_topk_call call;
    uint64_t strides[4];
    struct slotfeed_topk_planes given = { .strides = strides };
    void *values;
    int is_backward;
    if (!PyArg_ParseTuple(arguments, "pO&O&iO&O&O&O&", &is_backward, to_call, &call, sf_to_address,
                          &values, &given.dtype, to_four, given.shape, to_four, strides,
                          sf_to_integers, &given.heights, sf_to_integers, &given.widths))
        return NULL;
    given.values = values;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = is_backward
                 ? slotfeed_topk_planes_backward(pooler_of(self), &given, &call, values, &err)
                 : slotfeed_topk_pool_planes(pooler_of(self), &given, &call, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}

static PyObject *rows(PyObject *self, PyObject *arguments)
{
    struct slotfeed_topk_call call;
    struct slotfeed_topk_rows given;
    void *values;
    int is_backward;
    if (!PyArg_ParseTuple(arguments, "pO&O&iKKO&", &is_backward, to_call, &call, sf_to_address,
                          &values, &given.dtype, &given.value_count, &given.row_count,
                          sf_to_integers, &given.offsets))
        return NULL;
    given.values = values;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = is_backward ? slotfeed_topk_rows_backward(pooler_of(self), &given, &call, values, &err)
                         : slotfeed_topk_pool_rows(pooler_of(self), &given, &call, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}

static void destroy(PyObject *self)
{
    slotfeed_topk_destroy(pooler_of(self));
    sf_free_object(self);
}

static PyObject *open_topk(PyObject *module, PyObject *arguments)
{
    struct slotfeed_topk_options options = SLOTFEED_TOPK_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "iiI", &options.device, &options.device_index,
                          &options.threads))
        return NULL;
    struct topk_object *object = (struct topk_object *)PyType_GenericAlloc(topk_type, 0);
    if (!object)
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_topk_create(&options, &object->pooler, &err);
    sf_take_gil(thread);
    if (rc == 0)
        return &object->base;
    Py_DECREF(&object->base);
    return sf_raise(rc, err.message);
}

int sf_topk_add_to_module(PyObject *module)
{
    static PyMethodDef methods[] = {
        { "planes", planes, METH_VARARGS, NULL },
        { "rows", rows, METH_VARARGS, NULL },
        { 0 },
    };
    static PyMethodDef functions[] = { { "open_topk", open_topk, METH_VARARGS, NULL }, { 0 } };
    static PyType_Slot slots[] = { { Py_tp_dealloc, destroy }, { Py_tp_methods, methods }, { 0 } };
    topk_type = sf_add_type(module, "slotfeed._native.Topk", sizeof(struct topk_object), slots);
    return topk_type ? PyModule_AddFunctions(module, functions) : -1;
}
