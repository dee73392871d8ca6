#include "consumer/python/native/graph.h"

#include <stdlib.h>

#include "consumer/python/native/bridge.h"
#include "consumer/python/native/gil.h"

static PyObject *data_of(struct slotfeed_node_data data)
{
    if (data.ndim == 0)
        return Py_NewRef(Py_None);
    return Py_BuildValue("sKi", sf_dtype_name(data.dtype), (unsigned long long)data.width,
                         data.ndim);
}

static PyObject *class_names_of(const struct slotfeed_node_type *type)
{
    Py_ssize_t count = type->class_names ? (Py_ssize_t)type->class_count : 0;
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *name = PyUnicode_DecodeFSDefault(type->class_names[i]);
        if (!name || PyList_SetItem(list, i, name) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *node_type_at(const struct slotfeed_graph *graph, size_t index)
{
    const struct slotfeed_node_type *type = &graph->node_types[index];
    return Py_BuildValue("NKKNNKN", PyUnicode_DecodeFSDefault(type->name),
                         (unsigned long long)type->first, (unsigned long long)type->count,
                         data_of(type->features), data_of(type->labels),
                         (unsigned long long)type->class_count, class_names_of(type));
}

static PyObject *edge_type_at(const struct slotfeed_graph *graph, size_t index)
{
    const struct slotfeed_edge_type *type = &graph->edge_types[index];
    return Py_BuildValue("NnnK", PyUnicode_DecodeFSDefault(type->name), (Py_ssize_t)type->source,
                         (Py_ssize_t)type->target, (unsigned long long)type->count);
}

static PyObject *list_of(const struct slotfeed_graph *graph, size_t count,
                         PyObject *(*item_at)(const struct slotfeed_graph *graph, size_t index))
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = item_at(graph, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *fields_of(const struct slotfeed_graph *graph)
{
    const uint64_t *words = graph->ids ? graph->ids : graph->id_offsets;
    return Py_BuildValue("NNy#y#", list_of(graph, graph->node_type_count, node_type_at),
                         list_of(graph, graph->edge_type_count, edge_type_at), (const char *)words,
                         (Py_ssize_t)((graph->node_count + !graph->ids) * sizeof *words),
                         graph->id_text, (Py_ssize_t)(graph->ids ? 0 : words[graph->node_count]));
}

PyObject *sf_graph_describe(PyObject *module, PyObject *options)
{
    struct slotfeed_options converted;
    if (sf_options_from_python(options, &converted) < 0)
        return NULL;
    struct slotfeed_graph *graph;
    struct slotfeed_error err;
    PyThreadState *thread = sf_release_gil();
    int rc = slotfeed_graph_open(&converted, &graph, &err);
    sf_take_gil(thread);
    free((void *)converted.settings);
    if (rc < 0)
        return sf_raise(rc, err.message);
    PyObject *fields = PyErr_Occurred() ? NULL : fields_of(graph);
    slotfeed_graph_close(graph);
    return fields;
}
