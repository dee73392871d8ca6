#ifndef SF_PYTHON_TABLE_H
#define SF_PYTHON_TABLE_H

#include <Python.h>

#include "slotfeed_table.h"

/* A converter for "O&", of a slotfeed._native.Table. */
int sf_to_table(PyObject *object, struct slotfeed_table **table);

/* A slotfeed._native.Table that owns `table`, which is destroyed if this fails. */
PyObject *sf_table_to_python(struct slotfeed_table *table);

/* Adds the type Table and the function open_table. */
int sf_table_add_to_module(PyObject *module);

#endif
