/* slotfeed_checkpoint.h, with paths as bytes. */
#include "consumer/python/native/checkpoint.h"

#include <stdlib.h>

#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"
#include "consumer/python/native/table.h"
#include "consumer/python/native/table_rules.h"
#include "consumer/table/history.h"
#include "consumer/table/hold.h"
#include "slotfeed_checkpoint.h"

struct party {
    struct slotfeed_ranks ranks;
    PyObject *gather; /* from this rank's bytes to those of all */
    PyThreadState *thread;
};

/* Leaves any exception set. */
static int gather(void *context, const void *mine, size_t bytes, void *all)
{
    struct party *party = context;
    sf_take_gil(party->thread);
    PyObject *result = PyObject_CallFunction(party->gather, "y#", mine, (Py_ssize_t)bytes);
    bool is_whole = result && PyBytes_Size(result) == (Py_ssize_t)(bytes * party->ranks.world);
    if (is_whole)
        memcpy(all, PyBytes_AsString(result), bytes * party->ranks.world);
    Py_XDECREF(result);
    party->thread = sf_release_gil();
    return is_whole ? 0 : -ECANCELED;
}

/* Converters for "O&" */

static int to_party(PyObject *fields, struct party *party)
{
    party->ranks = (struct slotfeed_ranks){ .gather = gather, .context = party };
    return PyArg_ParseTuple(fields, "IIO", &party->ranks.rank, &party->ranks.world, &party->gather);
}

static int to_options(PyObject *fields, struct slotfeed_save_options *options)
{
    *options = (struct slotfeed_save_options)SLOTFEED_SAVE_OPTIONS_INIT;
    struct slotfeed_table_filter *thresholds = &options->thresholds;
    return PyArg_ParseTuple(fields, "i(ddI)sIb", &options->mode, &thresholds->least_score,
                            &thresholds->least_delta_score, &thresholds->most_unseen_days,
                            &options->note, &options->shards, &options->compress);
}

static PyObject *write_with(__typeof__(slotfeed_table_save) *function, PyObject *arguments)
{
    struct slotfeed_table *table;
    const char *path;
    struct slotfeed_save_options options;
    struct party party;
    if (!PyArg_ParseTuple(arguments, "O&yO&O&", sf_to_table, &table, &path, to_options, &options,
                          to_party, &party))
        return NULL;
    struct slotfeed_error err;
    party.thread = sf_release_gil();
    int rc = function(table, path, &options, &party.ranks, &err);
    sf_take_gil(party.thread);
    return sf_outcome(rc, &err);
}

static PyObject *read_with(__typeof__(slotfeed_table_load) *function, PyObject *arguments)
{
    struct slotfeed_table *table;
    const char *path;
    struct party party;
    if (!PyArg_ParseTuple(arguments, "O&yO&", sf_to_table, &table, &path, to_party, &party))
        return NULL;
    struct slotfeed_error err;
    party.thread = sf_release_gil();
    int rc = function(table, path, &party.ranks, &err);
    sf_take_gil(party.thread);
    return sf_outcome(rc, &err);
}

static PyObject *save_table(PyObject *module, PyObject *arguments)
{
    return write_with(slotfeed_table_save, arguments);
}

static PyObject *export_paddle(PyObject *module, PyObject *arguments)
{
    return write_with(slotfeed_table_export_paddle, arguments);
}

static PyObject *restore_table(PyObject *module, PyObject *arguments)
{
    return read_with(slotfeed_table_load, arguments);
}

static PyObject *apply_delta(PyObject *module, PyObject *arguments)
{
    return read_with(slotfeed_table_apply_delta, arguments);
}

static PyObject *import_paddle(PyObject *module, PyObject *arguments)
{
    return read_with(slotfeed_table_import_paddle, arguments);
}

static PyObject *load_table(PyObject *module, PyObject *arguments)
{
    struct slotfeed_table_options options = SLOTFEED_TABLE_OPTIONS_INIT;
    const char *path;
    struct party party;
    if (!PyArg_ParseTuple(arguments, "(iiIK)yO&", &options.device, &options.device_index,
                          &options.threads, &options.device_memory, &path, to_party, &party))
        return NULL;
    struct slotfeed_table *table;
    struct slotfeed_error err;
    party.thread = sf_release_gil();
    int rc = slotfeed_table_open(path, &options, &party.ranks, &table, &err);
    sf_take_gil(party.thread);
    return rc < 0 ? sf_raise(rc, err.message) : sf_table_to_python(table);
}

static PyObject *describe_checkpoint(PyObject *module, PyObject *arguments)
{
    const char *path;
    int verify;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &verify))
        return NULL;
    struct slotfeed_checkpoint_info *info;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_checkpoint_describe(path, verify, &info, &err);
    sf_take_gil(thread);
    if (rc < 0)
        return sf_raise(rc, err.message);
    PyObject *fields =
        Py_BuildValue("IiiIKK(KK)Ny", info->version, info->mode, info->is_whole, info->world,
                      (unsigned long long)info->rows, (unsigned long long)info->id,
                      (unsigned long long)info->follows[0], (unsigned long long)info->follows[1],
                      sf_rules_to_python(&info->rules), info->note);
    free(info);
    return fields;
}

static PyObject *copy_history(PyObject *module, PyObject *arguments)
{
    struct slotfeed_table *source, *copy;
    if (!PyArg_ParseTuple(arguments, "O&O&", sf_to_table, &source, sf_to_table, &copy))
        return NULL;
    struct sf_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = sf_table_hold(source, &err);
    if (rc == 0) {
        *sf_table_history(copy) = *sf_table_history(source); /* no one else has the copy yet */
        sf_table_let_go(source);
    }
    sf_take_gil(thread);
    return rc < 0 ? sf_raise(rc, err.message) : Py_NewRef(Py_None);
}

int sf_checkpoint_add_to_module(PyObject *module)
{
    static PyMethodDef functions[] = {
        { "save_table", save_table, METH_VARARGS, NULL },
        { "load_table", load_table, METH_VARARGS, NULL },
        { "restore_table", restore_table, METH_VARARGS, NULL },
        { "apply_delta", apply_delta, METH_VARARGS, NULL },
        { "export_paddle", export_paddle, METH_VARARGS, NULL },
        { "import_paddle", import_paddle, METH_VARARGS, NULL },
        { "describe_checkpoint", describe_checkpoint, METH_VARARGS, NULL },
        { "copy_history", copy_history, METH_VARARGS, NULL },
        { 0 },
    };
    return PyModule_AddFunctions(module, functions);
}
