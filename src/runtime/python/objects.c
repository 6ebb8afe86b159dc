#include "runtime/python/objects.h"

#include "runtime/python/module.h"
#include "runtime/record/failure.h"

uintptr_t extension_slot(const object *type, enum type_slot slot) {
    for (; type; type = (const object *)type_slot(type, SLOT_BASE))
        if (type_slot(type, slot) && !module_holds(py.module, type_slot(type, slot)) &&
            !is_runtime_code(type_slot(type, slot)))
            return type_slot(type, slot);
    return 0;
}

ssize_t references_of(const object *instance) {
    return py.version >= 0x030E ? FIELD(uint32_t, instance, 0) : FIELD(ssize_t, instance, 0);
}

// A type's type is `type`, or a class whose own type is, and so on.
static bool is_type(const object *candidate) {
    enum { MOST_METACLASSES = 4 };
    for (int i = 0; i < MOST_METACLASSES; i++) {
        if (!read_safely((void *)&candidate, (uintptr_t)candidate + py.header_size - sizeof(void *),
                         sizeof(void *)))
            return false;
        if (candidate == (object *)py.PyType_Type)
            return true;
    }
    return false;
}

// The collector's links and a managed dict may come before the object.
const char *type_name_in_block(const void *block, size_t size) {
    enum { MOST_BEFORE = 32 };
    for (size_t at = 0; py.has_known_layouts && at <= MOST_BEFORE && at + py.header_size <= size; at += 8) {
        const object *instance = (const object *)((const char *)block + at);
        bool is_counted = py.free_threaded || (size_t)references_of(instance) - 1 < UINT32_MAX / 2;
        if (is_counted && is_type(type_of(instance)))
            return type_name_of(instance);
    }
    return NULL;
}

MODULE_FUNCTION(has_native_slots) {
    object *type, *written_in_python;
    if (!py.PyArg_ParseTuple(arguments, "OO", &type, &written_in_python))
        return NULL;
    return py.Py_BuildValue("i", py.has_known_layouts && type_slot(type, SLOT_DEALLOC) !=
                                                             type_slot(written_in_python, SLOT_DEALLOC));
}

MODULE_FUNCTION(blame_callable) {
    enum { FUNCTION_FORM, METHOD_FORM, CLASS_FORM, DESCRIPTOR_METHOD_OFFSET = 24 };
    int form;
    object *callable;
    if (!py.PyArg_ParseTuple(arguments, "iO", &form, &callable))
        return NULL;
    if (!py.has_known_layouts)
        return NONE;
    if (form == CLASS_FORM) {
        uintptr_t init = type_slot(callable, SLOT_INIT);
        failure_blame(module_holds(py.module, init) ? type_slot(callable, SLOT_NEW) : init);
    } else {
        size_t offset = py.header_size + (form == METHOD_FORM ? DESCRIPTOR_METHOD_OFFSET : 0);
        failure_blame((uintptr_t)FIELD(struct method *, callable, offset)->function);
    }
    return NONE;
}
