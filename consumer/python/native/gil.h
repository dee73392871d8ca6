/* Calling the C library without the GIL, even from a daemon thread while Python shuts down. */
#ifndef SF_PYTHON_GIL_H
#define SF_PYTHON_GIL_H

#include <Python.h>
#include <stdbool.h>

enum sf_python_stage { SF_PYTHON_RUNS, SF_PYTHON_EXITS, SF_PYTHON_IS_GONE };

/* Once Python exits, a thread without the GIL must not ask it for anything. */
enum sf_python_stage sf_python_stage(void);
void sf_python_expect_exit(void);

PyThreadState *sf_release_gil(void);
void sf_take_gil(PyThreadState *thread);

void sf_gil_start(void);

#endif
