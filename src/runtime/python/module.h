// The built-in module `_jostle`, through which the Python code in python/boot drives a run. Any file may add
// a function to it. python/_jostle.pyi describes them.
#pragma once

#include "runtime/python/api.h"

// A PyMethodDef.
struct method {
    const char *name;
    object *(*function)(object *module, object *arguments);
    int flags;
    const char *doc;
};
enum { METHOD_TAKES_TUPLE = 1 };
DECLARE_LIST(module_functions, const struct method);

// Starts the definition of `_jostle.name`, whose parameter is the tuple `arguments`.
#define MODULE_FUNCTION(name)                                                            \
    static object *call_##name(object *module, object *arguments);                       \
    static const struct method method_##name = {#name, call_##name, METHOD_TAKES_TUPLE}; \
    REGISTER(module_functions, method_##name);                                           \
    static object *call_##name(__attribute__((unused)) object *module,                   \
                               __attribute__((unused)) object *arguments)

// A new reference.
#define NONE py.Py_BuildValue("")

object *module_create(void);
// Runs Python source of ours in a namespace of this name. Returns a new reference to that, or NULL.
object *module_run_source(const char *source, const char *name);
