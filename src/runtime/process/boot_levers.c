// The functions of `_jostle` with which the boot code asks about levers.
#include "runtime/python/module.h"

// The bit of the lever that the one argument names, or 0 with an exception set.
static uint32_t named_bit(object *arguments) {
    const char *name;
    return py.PyArg_ParseTuple(arguments, "s", &name) ? LEVER_BIT(lever_named(name)) : 0;
}

MODULE_FUNCTION(uses_lever) {
    uint32_t bit = named_bit(arguments);
    return bit ? py.Py_BuildValue("i", (runtime.channel->settings.levers & bit) != 0) : NULL;
}

MODULE_FUNCTION(names_lever) {
    uint32_t bit = named_bit(arguments);
    return bit ? py.Py_BuildValue("i", (runtime.channel->settings.named_levers & bit) != 0) : NULL;
}

MODULE_FUNCTION(has_excuse) {
    uint32_t bit = named_bit(arguments);
    return bit ? py.Py_BuildValue("i", (runtime.result->excuses & bit) != 0) : NULL;
}

MODULE_FUNCTION(withdraw_excuse) {
    uint32_t bit = named_bit(arguments);
    if (!(runtime.result->excuses &
          EXCUSE_USED)) // Or this exception may follow from one that the lever explained.
        runtime.result->excuses &= ~bit;
    return bit ? NONE : NULL;
}
