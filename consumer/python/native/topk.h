#ifndef SF_PYTHON_TOPK_H
#define SF_PYTHON_TOPK_H

#include <Python.h>

/* Adds the type Topk and the function open_topk. */
int sf_topk_add_to_module(PyObject *module);

#endif
