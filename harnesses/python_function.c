// Calls one Python function in each run, as `jostle run FILE.py:FUNCTION` does. The build defines MODULE and
// FUNCTION; see oss-fuzz/build_extension.sh.
#include <Python.h>

#include <jostle/harness.h>

static PyObject *function, *call;

void jostle_harness_setup(void) {
    function = PyObject_GetAttrString(jostle_import(MODULE), FUNCTION);
    if (!function || !PyCallable_Check(function))
        jostle_give_up("%s has no function %s", MODULE, FUNCTION);
    // By way of the runtime, so that allocations fail only under an extension's code, and not under this
    // file's.
    call = PyObject_GetAttrString(jostle_import("_jostle"), "call");
}

void jostle_harness(void) {
    Py_XDECREF(PyObject_CallFunctionObjArgs(call, function, NULL));
}
