/* slotfeed_cache.h, with addresses as numbers. */
#include "consumer/python/native/cache.h"

#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"
#include "slotfeed_cache.h"

struct cache_object {
    PyObject base;
    struct slotfeed_cache *cache;
};

static PyTypeObject *cache_type;

static struct slotfeed_cache *cache_of(PyObject *self)
{
    return ((struct cache_object *)self)->cache;
}

/* A converter for "O&". */
static int to_call(PyObject *fields, struct slotfeed_cache_call *call)
{
    return PyArg_ParseTuple(fields, "O&nO&O&", sf_to_address, &call->keys, &call->count,
                            sf_to_address, &call->rows, sf_to_address, &call->stream);
}

static PyObject *query(PyObject *self, PyObject *arguments)
{
    struct slotfeed_cache_call call;
    int64_t *positions, *keys;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_call, &call, sf_to_address, &positions,
                          sf_to_address, &keys))
        return NULL;
    size_t missing;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_query(cache_of(self), &call, positions, keys, &missing, &err);
    sf_take_gil(thread);
    return rc < 0 ? sf_raise(rc, err.message) : PyLong_FromSize_t(missing);
}

static PyObject *replace(PyObject *self, PyObject *fields)
{
    struct slotfeed_cache_call call;
    if (!to_call(fields, &call))
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_replace(cache_of(self), &call, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}

static PyObject *read_table(PyObject *self, PyObject *arguments)
{
    struct slotfeed_cache_call call;
    void *table;
    unsigned long long rows;
    if (!PyArg_ParseTuple(arguments, "O&O&K", to_call, &call, sf_to_address, &table, &rows))
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_read(cache_of(self), &call, table, rows, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}

struct fetcher {
    PyObject *function;
    PyThreadState *thread;
};

/* Leaves any exception set. */
static int fetch(void *context, const int64_t *keys, size_t count, const void **rows)
{
    struct fetcher *fetcher = context;
    sf_take_gil(fetcher->thread);
    PyObject *address = PyObject_CallFunction(fetcher->function, "n", (Py_ssize_t)count);
    bool has_rows = address && sf_to_address(address, (void **)rows);
    Py_XDECREF(address);
    fetcher->thread = sf_release_gil();
    return has_rows ? 0 : -ECANCELED;
}

static PyObject *read_through(PyObject *self, PyObject *arguments)
{
    struct slotfeed_cache_call call;
    int64_t *keys;
    struct fetcher fetcher;
    if (!PyArg_ParseTuple(arguments, "O&O&O", to_call, &call, sf_to_address, &keys,
                          &fetcher.function))
        return NULL;
    struct slotfeed_error err;
    fetcher.thread = sf_release_gil();
    int rc = slotfeed_cache_read_through(cache_of(self), &call, keys, fetch, &fetcher, &err);
    sf_take_gil(fetcher.thread);
    return sf_outcome(rc, &err);
}

static PyObject *counts(PyObject *self, PyObject *unused)
{
    struct slotfeed_cache_counts found;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_get_counts(cache_of(self), &found, &err);
    sf_take_gil(thread);
    if (rc < 0)
        return sf_raise(rc, err.message);
    return Py_BuildValue("KKK", (unsigned long long)found.hits, (unsigned long long)found.misses,
                         (unsigned long long)found.rows);
}

static PyObject *clear(PyObject *self, PyObject *number)
{
    void *stream;
    if (!sf_to_address(number, &stream))
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_clear(cache_of(self), stream, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}

static void destroy(PyObject *self)
{
    slotfeed_cache_destroy(cache_of(self));
    sf_free_object(self);
}

static PyObject *open_cache(PyObject *module, PyObject *arguments)
{
    struct slotfeed_cache_options options = SLOTFEED_CACHE_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "iiKKI", &options.device, &options.device_index,
                          &options.capacity, &options.row_bytes, &options.threads))
        return NULL;
    struct cache_object *object = (struct cache_object *)PyType_GenericAlloc(cache_type, 0);
    if (!object)
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_cache_create(&options, &object->cache, &err);
    sf_take_gil(thread);
    if (rc == 0)
        return &object->base;
    Py_DECREF(&object->base);
    return sf_raise(rc, err.message);
}

int sf_cache_add_to_module(PyObject *module)
{
    static PyMethodDef methods[] = {
        { "query", query, METH_VARARGS, NULL },
        { "replace", replace, METH_O, NULL },
        { "read", read_table, METH_VARARGS, NULL },
        { "read_through", read_through, METH_VARARGS, NULL },
        { "counts", counts, METH_NOARGS, NULL },
        { "clear", clear, METH_O, NULL },
        { 0 },
    };
    static PyMethodDef functions[] = { { "open_cache", open_cache, METH_VARARGS, NULL }, { 0 } };
    static PyType_Slot slots[] = { { Py_tp_dealloc, destroy }, { Py_tp_methods, methods }, { 0 } };
    cache_type = sf_add_type(module, "slotfeed._native.Cache", sizeof(struct cache_object), slots);
    return cache_type ? PyModule_AddFunctions(module, functions) : -1;
}
