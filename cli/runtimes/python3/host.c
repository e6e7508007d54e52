/* The module `_hermitsh`: what our Python code asks of the host. */

#include "Python.h"

#include "runtime.h"

HERMITSH(proc_refuse)(int reason, const char *what, size_t size);

static PyObject *leave_notice(PyObject *module, PyObject *arguments) {
    int reason;
    const char *what;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "is#", &reason, &what, &size)) return NULL;
    host_proc_refuse(reason, what, size);
    Py_RETURN_NONE;
}

static PyMethodDef FUNCTIONS[] = {
    {"refuse", leave_notice, METH_VARARGS, "refuse(reason, what): leaves a notice that something is not supported."},
    {0},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_hermitsh", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__hermitsh(void) { return PyModuleDef_Init(&MODULE); }
