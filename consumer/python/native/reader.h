/* The type Reader: an open feed, which stops when the object dies. */
#ifndef SF_PYTHON_READER_H
#define SF_PYTHON_READER_H

#include <Python.h>

PyObject *sf_reader_open(PyObject *module, PyObject *options);

int sf_reader_add_type(PyObject *module);

#endif
