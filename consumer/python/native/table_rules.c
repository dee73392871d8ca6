#include "consumer/python/native/table_rules.h"

#include <stdlib.h>

static int to_part(PyObject *fields, struct slotfeed_table_part *part)
{
    return PyArg_ParseTuple(fields, "dd(dd)d", &part->learning_rate, &part->initial_g2sum,
                            &part->lowest, &part->highest, &part->initial_range);
}

static PyObject *part_to_python(const struct slotfeed_table_part *part)
{
    return Py_BuildValue("dd(dd)d", part->learning_rate, part->initial_g2sum, part->lowest,
                         part->highest, part->initial_range);
}

static int to_slot(PyObject *fields, struct slotfeed_table_slot *slot)
{
    PyObject *rate;
    if (!PyArg_ParseTuple(fields, "iIO", &slot->number, &slot->width, &rate))
        return 0;
    slot->has_learning_rate = rate != Py_None;
    slot->learning_rate = slot->has_learning_rate ? PyFloat_AsDouble(rate) : 0;
    return !PyErr_Occurred();
}

static PyObject *optional(bool is_there, PyObject *value)
{
    if (is_there || !value)
        return value;
    Py_DECREF(value);
    return Py_NewRef(Py_None);
}

static int read_slots(PyObject *list, struct slotfeed_table_rules *rules)
{
    Py_ssize_t count = PyList_Size(list);
    struct slotfeed_table_slot *slots = calloc((size_t)count + 1, sizeof *slots);
    if (!slots) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!to_slot(PyList_GetItem(list, i), &slots[i])) {
            free(slots);
            return -1;
        }
    }
    rules->slots = slots;
    rules->slot_count = (size_t)count;
    return 0;
}

static PyObject *slots_to_python(const struct slotfeed_table_rules *rules)
{
    PyObject *list = PyList_New((Py_ssize_t)rules->slot_count);
    for (size_t i = 0; list && i < rules->slot_count; i++) {
        const struct slotfeed_table_slot *slot = &rules->slots[i];
        PyObject *rate = optional(slot->has_learning_rate, PyFloat_FromDouble(slot->learning_rate));
        PyObject *fields = Py_BuildValue("iIN", slot->number, slot->width, rate);
        if (!fields || PyList_SetItem(list, (Py_ssize_t)i, fields) < 0)
            Py_CLEAR(list);
    }
    return list;
}

int sf_rules_from_python(PyObject *fields, struct slotfeed_table_rules *rules)
{
    PyObject *padding, *slots;
    int is_centered;
    if (!PyArg_ParseTuple(fields, "IiKO&O&p(dd)ddddOO!", &rules->width, &rules->optimizer,
                          &rules->seed, to_part, &rules->weight, to_part, &rules->vector,
                          &is_centered, &rules->beta1, &rules->beta2, &rules->epsilon,
                          &rules->nonclick_coefficient, &rules->click_coefficient,
                          &rules->create_threshold, &padding, &PyList_Type, &slots))
        return -1;
    rules->is_centered = is_centered;
    rules->has_padding = padding != Py_None;
    rules->padding_key = rules->has_padding ? (int64_t)PyLong_AsUnsignedLongLongMask(padding) : 0;
    return PyErr_Occurred() ? -1 : read_slots(slots, rules);
}

PyObject *sf_rules_to_python(const struct slotfeed_table_rules *rules)
{
    return Py_BuildValue("IiKNNN(dd)ddddNN", rules->width, rules->optimizer,
                         (unsigned long long)rules->seed, part_to_python(&rules->weight),
                         part_to_python(&rules->vector), PyBool_FromLong(rules->is_centered),
                         rules->beta1, rules->beta2, rules->epsilon, rules->nonclick_coefficient,
                         rules->click_coefficient, rules->create_threshold,
                         optional(rules->has_padding, PyLong_FromLongLong(rules->padding_key)),
                         slots_to_python(rules));
}
