/* slotfeed_dedup.h, with addresses as numbers. */
#include "consumer/python/native/dedup.h"

#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"
#include "slotfeed_dedup.h"

PyObject *sf_python_dedup(PyObject *module, PyObject *arguments)
{
    struct slotfeed_dedup_call call = SLOTFEED_DEDUP_CALL_INIT;
    if (!PyArg_ParseTuple(arguments, "(iiIO&)O&nO&O&O&", &call.device, &call.device_index,
                          &call.threads, sf_to_address, &call.stream, sf_to_address, &call.keys,
                          &call.count, sf_to_address, &call.distinct, sf_to_address, &call.inverse,
                          sf_to_address, &call.distinct_count))
        return NULL;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_dedup(&call, &err);
    sf_take_gil(thread);
    return sf_outcome(rc, &err);
}
