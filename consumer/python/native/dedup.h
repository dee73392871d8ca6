#ifndef SF_PYTHON_DEDUP_H
#define SF_PYTHON_DEDUP_H

#include <Python.h>

/* The module's function `dedup`. */
PyObject *sf_python_dedup(PyObject *module, PyObject *arguments);

#endif
