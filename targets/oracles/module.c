#include "flawed.h"

static bool add_type(PyObject *module, PyTypeObject *type) {
    if (PyType_Ready(type) < 0)
        return false;
    return PyObject_SetAttrString(module, strrchr(type->tp_name, '.') + 1, (PyObject *)type) == 0;
}

PyMODINIT_FUNC PyInit_flawed(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "flawed", .m_size = -1};
    PyMethodDef *tables[] = {memory_functions, api_functions, handler_functions, pool_functions,
                             race_functions};
    PyObject *module = PyModule_Create(&definition);
    bool works = module && add_type(module, &shelf_type);
    for (size_t i = 0; works && i < sizeof tables / sizeof tables[0]; i++)
        works = PyModule_AddFunctions(module, tables[i]) == 0;
    for (PyTypeObject **type = collector_types; works && *type; type++)
        works = add_type(module, *type);
    if (!works)
        Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
