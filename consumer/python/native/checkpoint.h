#ifndef SF_PYTHON_CHECKPOINT_H
#define SF_PYTHON_CHECKPOINT_H

#include <Python.h>

/* Adds the functions that save and load tables. */
int sf_checkpoint_add_to_module(PyObject *module);

#endif
