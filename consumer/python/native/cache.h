#ifndef SF_PYTHON_CACHE_H
#define SF_PYTHON_CACHE_H

#include <Python.h>

/* Adds the type Cache and the function open_cache. */
int sf_cache_add_to_module(PyObject *module);

#endif
