/* Tensors as DLPack capsules. */
#ifndef SF_PYTHON_DLPACK_H
#define SF_PYTHON_DLPACK_H

#include "consumer/python/native/view.h"

enum sf_capsule_kind { SF_CAPSULE_LEGACY, SF_CAPSULE_VERSIONED, SF_CAPSULE_VERSIONED_COPY };

/* The capsule, and then whoever consumes it, keeps the view's lease. */
PyObject *sf_dlpack_export(const struct sf_view *view, enum sf_capsule_kind kind);

#endif
