/* Views with memory of their own, aligned and without gaps. Making one waits for the copy. */
#ifndef SF_PYTHON_COPY_H
#define SF_PYTHON_COPY_H

#include "consumer/python/native/view.h"

/* `gpu` is the view's own, or SF_NO_GPU. */
PyObject *sf_copy_view(const struct sf_view *view, int gpu);

/* The lengths that int32 offsets stand for, on the same device. */
PyObject *sf_copy_differences(const struct sf_view *offsets);

#endif
