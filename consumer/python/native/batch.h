/* The type Batch: a loan, and views of its tensors. */
#ifndef SF_PYTHON_BATCH_H
#define SF_PYTHON_BATCH_H

#include "consumer/python/native/feed.h"

/* Takes the caller's place as a user of the loan, even if it fails. */
PyObject *sf_batch_new(struct sf_loan *loan);

int sf_batch_add_type(PyObject *module);

#endif
