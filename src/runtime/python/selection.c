// A driver that has loaded many tests learns from each request which one the run is to call.
#include "runtime/python/module.h"

MODULE_FUNCTION(selection) {
    return py.Py_BuildValue("s", runtime.channel->request.selection);
}
