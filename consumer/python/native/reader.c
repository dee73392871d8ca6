#include "consumer/python/native/reader.h"

#include <stdlib.h>

#include "consumer/python/native/batch.h"
#include "consumer/python/native/bridge.h"

struct reader_object {
    PyObject base;
    struct sf_feed *feed;
};

static PyTypeObject *reader_type;

static struct sf_feed *feed_of(PyObject *self)
{
    return ((struct reader_object *)self)->feed;
}

PyObject *sf_reader_open(PyObject *module, PyObject *options)
{
    struct slotfeed_options converted;
    if (sf_options_from_python(options, &converted) < 0)
        return NULL;
    struct sf_feed *feed = sf_feed_open(&converted);
    free((void *)converted.settings);
    if (!feed)
        return NULL;
    struct reader_object *self = PyObject_New(struct reader_object, reader_type);
    if (self)
        self->feed = feed;
    else
        sf_lease_drop(&feed->reading);
    return (PyObject *)self;
}

static void destroy(PyObject *self)
{
    sf_lease_drop(&feed_of(self)->reading);
    sf_free_object(self);
}

static PyObject *next(PyObject *self, PyObject *unused)
{
    if (sf_lease_is_inherited(&feed_of(self)->reading))
        return PyErr_Format(PyExc_RuntimeError,
                            "an iterator cannot cross a fork; call iter() on its loader again");
    struct sf_loan *loan;
    int rc = sf_feed_next(feed_of(self), &loan);
    return rc < 0 ? NULL : rc == 0 ? Py_NewRef(Py_None) : sf_batch_new(loan);
}

static PyObject *position(PyObject *self, PyObject *unused)
{
    struct slotfeed_position current;
    slotfeed_reader_position(feed_of(self)->reader, &current);
    return PyUnicode_FromString(current.text);
}

static PyObject *slots(PyObject *self, PyObject *unused)
{
    const struct slotfeed_reader_info *info = slotfeed_reader_info(feed_of(self)->reader);
    return sf_slots_to_python(info->slots, info->slot_count);
}

static PyObject *loans(PyObject *self, PyObject *unused)
{
    return PyLong_FromSize_t(feed_of(self)->loans);
}

int sf_reader_add_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        { "next", next, METH_NOARGS, NULL },
        { "position", position, METH_NOARGS, NULL },
        { "slots", slots, METH_NOARGS, NULL },
        { "loans", loans, METH_NOARGS, NULL },
        { 0 },
    };
    PyType_Slot type_slots[] = { { Py_tp_dealloc, destroy }, { Py_tp_methods, methods }, { 0 } };
    reader_type =
        sf_add_type(module, "slotfeed._native.Reader", sizeof(struct reader_object), type_slots);
    return reader_type ? 0 : -1;
}
