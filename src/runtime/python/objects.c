#include "runtime/python/objects.h"

#include "runtime/python/module.h"
#include "runtime/record/failure.h"

uintptr_t extension_slot(const object *type, enum type_slot slot) {
    for (; type; type = (const object *)type_slot(type, SLOT_BASE))
        if (type_slot(type, slot) && !module_holds(py.module, type_slot(type, slot)))
            return type_slot(type, slot);
    return 0;
}

ssize_t references_of(const object *instance) {
    return py.version >= 0x030E ? FIELD(uint32_t, instance, 0) : FIELD(ssize_t, instance, 0);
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
