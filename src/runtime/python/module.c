#include "runtime/python/module.h"

enum { FILE_INPUT = 257, SLOT_INTERPRETERS = 3, SLOT_GIL = 4, MOST_FUNCTIONS = 127 };

// A PyModuleDef after its object header.
struct definition {
    void *init, *index, *copy;
    const char *name, *doc;
    ssize_t state_size;
    struct method *methods;
    void *slots, *traverse, *clear, *free;
};

object *module_create(void) {
    static struct method methods[MOST_FUNCTIONS + 1];
    size_t count = 0;
    EACH_REGISTERED (method, module_functions) {
        ASSERT(count < MOST_FUNCTIONS);
        methods[count++] = **method;
    }
    static struct {
        int number;
        intptr_t value;
    } slots[3];
    static _Alignas(16) char storage[4 * sizeof(void *) + sizeof(struct definition)];
    if (py.version >= 0x030C)
        slots[0].number = SLOT_INTERPRETERS;
    if (py.version >= 0x030D) {
        slots[1].number = SLOT_GIL;
        slots[1].value = 1; // not needed
    }
    FIELD(struct definition, storage, py.header_size) =
        (struct definition){.name = "_jostle", .methods = methods, .slots = slots};
    return py.PyModuleDef_Init(storage);
}

object *module_run_source(const char *source, const char *name) {
    object *code = py.Py_CompileStringExFlags(source, "<jostle>", FILE_INPUT, NULL, 2);
    object *globals = py.Py_BuildValue("{sOss}", "__builtins__", py.PyEval_GetBuiltins(), "__name__", name);
    return code && globals && py.PyEval_EvalCode(code, globals, globals) ? globals : NULL;
}
