// A free-threaded build turns its GIL back on for an extension that does not declare that it can do without.
#include "runtime/python/module.h"

MODULE_FUNCTION(note_gil) {
    const char *culprit;
    struct abilities *abilities = &runtime.channel->abilities;
    if (!py.PyArg_ParseTuple(arguments, "y", &culprit))
        return NULL;
    if (runtime_is_reporting() && !abilities->gil_is_on) {
        abilities->gil_is_on = true;
        text_copy(abilities->gil_enabled_by, sizeof abilities->gil_enabled_by, culprit);
    }
    return NONE;
}
