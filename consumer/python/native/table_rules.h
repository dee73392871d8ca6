/* A table's rules, to and from the tuple of slotfeed.torch._rules.Fields. */
#ifndef SF_PYTHON_TABLE_RULES_H
#define SF_PYTHON_TABLE_RULES_H

#include <Python.h>

#include "slotfeed_table.h"

/* Unless it fails, the caller frees rules->slots. */
int sf_rules_from_python(PyObject *fields, struct slotfeed_table_rules *rules);
PyObject *sf_rules_to_python(const struct slotfeed_table_rules *rules);

#endif
