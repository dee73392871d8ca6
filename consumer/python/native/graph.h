/* A pipeline's graph, as Python's lists and bytes. */
#ifndef SF_PYTHON_NATIVE_GRAPH_H
#define SF_PYTHON_NATIVE_GRAPH_H

#include <Python.h>

PyObject *sf_graph_describe(PyObject *module, PyObject *options);

#endif
