#include "consumer/python/native/gil.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"

enum { LONGEST_WAIT_SECONDS = 2, POLL_MICROSECONDS = 1000 };

static _Atomic enum sf_python_stage stage;
static atomic_uint threads_in_library;

enum sf_python_stage sf_python_stage(void)
{
    return stage;
}

void sf_python_expect_exit(void)
{
    stage = SF_PYTHON_EXITS;
}

PyThreadState *sf_release_gil(void)
{
    threads_in_library++;
    return PyEval_SaveThread();
}

void sf_take_gil(PyThreadState *thread)
{
    threads_in_library--;
    PyEval_RestoreThread(thread);
}

/* The CUDA runtime is unloaded next, which must not happen under a daemon thread's feet. */
static void wait_for_threads(void)
{
    stage = SF_PYTHON_IS_GONE;
    double deadline = sf_now() + LONGEST_WAIT_SECONDS;
    while (threads_in_library > 0 && sf_now() < deadline)
        usleep(POLL_MICROSECONDS);
}

static void forget_threads(void)
{
    threads_in_library = 0;
}

void sf_gil_start(void)
{
    Py_AtExit(wait_for_threads);
    pthread_atfork(NULL, NULL, forget_threads);
}
