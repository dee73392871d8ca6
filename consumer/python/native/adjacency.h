#ifndef SF_PYTHON_ADJACENCY_H
#define SF_PYTHON_ADJACENCY_H

#include <Python.h>

/* Adds the type Adjacency and the function open_adjacency. */
int sf_adjacency_add_to_module(PyObject *module);

#endif
