// Misuse of the heap. Each of these passes when run plainly.
// NOLINTBEGIN(clang-analyzer-*)
#include "flawed.h"

struct record {
    char padding[16];
    long value;
    struct record *next;
};

APART static struct record *record_new(void) {
    return calloc(1, sizeof(struct record));
}

APART static void record_free(struct record *record) {
    free(record);
}

APART static long record_read(const struct record *record) {
    return record->value;
}

APART static void record_write(struct record *record, long value) {
    record->value = value;
}

FUNCTION(read_freed) {
    struct record *record = record_new();
    if (!record)
        return PyErr_NoMemory();
    long value = IS_FIXED ? record_read(record) : 0;
    record_free(record);
    return PyLong_FromLong(IS_FIXED ? value : record_read(record));
}

FUNCTION(write_freed) {
    struct record *record = record_new();
    if (!record)
        return PyErr_NoMemory();
    record_free(record);
    if (!IS_FIXED)
        record_write(record, 1);
    Py_RETURN_NONE;
}

FUNCTION(follow_freed) {
    struct record *record = record_new();
    if (!record)
        return PyErr_NoMemory();
    record->next = record;
    long value = record_read(record->next);
    record_free(record);
    return PyLong_FromLong(IS_FIXED ? value : record_read(record->next));
}

// Only the path for a failed allocation is wrong.
FUNCTION(free_twice) {
    struct record *first = record_new(), *second = first ? record_new() : NULL;
    if (!second && !IS_FIXED)
        record_free(first);
    record_free(first);
    record_free(second);
    return second ? Py_BuildValue("") : PyErr_NoMemory();
}

FUNCTION(use_unchecked) {
    struct record *record = record_new();
    if (IS_FIXED && !record)
        return PyErr_NoMemory();
    record_write(record, 1);
    record_free(record);
    Py_RETURN_NONE;
}

APART static char *text_new(size_t size) {
    return PyMem_Malloc(size);
}

APART static void text_fill(char *text, size_t length) {
    for (size_t i = 0; i <= length; i++)
        text[i] = i < length ? 'a' : '\0';
}

// The argument is the length, and the block has no room for the NUL.
FUNCTION(write_past_end) {
    size_t length = PyLong_AsSize_t(argument);
    char *text = PyErr_Occurred() ? NULL : text_new(length + IS_FIXED);
    if (!text)
        return PyErr_NoMemory();
    text_fill(text, length);
    PyMem_Free(text);
    Py_RETURN_NONE;
}

FUNCTION(read_past_end) {
    struct record *records = record_new();
    if (!records)
        return PyErr_NoMemory();
    long value = record_read(records + !IS_FIXED);
    record_free(records);
    return PyLong_FromLong(value);
}

// The list's item is borrowed, and outlives the list.
FUNCTION(use_borrowed) {
    PyObject *list = Py_BuildValue("[y]", "some bytes"), *item = list ? PyList_GetItem(list, 0) : NULL;
    if (IS_FIXED)
        Py_XINCREF(item);
    Py_XDECREF(list);
    PyObject *text = item ? PyObject_Repr(item) : NULL;
    if (IS_FIXED)
        Py_XDECREF(item);
    return text;
}

FUNCTION(leak_memory) {
    struct record *record = record_new();
    if (IS_FIXED)
        record_free(record);
    Py_RETURN_NONE;
}

FUNCTION(leak_object) {
    PyObject *list = PyList_New(0);
    if (!list)
        return NULL;
    if (IS_FIXED)
        Py_DECREF(list);
    Py_RETURN_NONE;
}

FUNCTION(leak_reference) {
    Py_INCREF(argument);
    if (IS_FIXED)
        Py_DECREF(argument);
    Py_RETURN_NONE;
}

FUNCTION(overflow_integer) {
    long number = PyLong_AsLong(argument);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(IS_FIXED ? (int)number + 1L : (int)number + 1);
}

PyMethodDef memory_functions[] = {
    NO_ARGUMENT(read_freed),
    NO_ARGUMENT(write_freed),
    NO_ARGUMENT(follow_freed),
    NO_ARGUMENT(free_twice),
    NO_ARGUMENT(use_unchecked),
    ONE_ARGUMENT(write_past_end),
    NO_ARGUMENT(read_past_end),
    NO_ARGUMENT(use_borrowed),
    NO_ARGUMENT(leak_memory),
    NO_ARGUMENT(leak_object),
    ONE_ARGUMENT(leak_reference),
    ONE_ARGUMENT(overflow_integer),
    {0},
};
// NOLINTEND(clang-analyzer-*)
