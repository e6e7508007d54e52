/* The module `_hermitsh`: what our Python code asks of the host. */

#include "Python.h"

#include "runtime.h"

HERMITSH(proc_refuse)(int reason, const char *what, size_t size);
HERMITSH(code_compile)(const char *request, size_t size, char *answer, size_t room, size_t *used);

static PyObject *leave_notice(PyObject *module, PyObject *arguments) {
    int reason;
    const char *what;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "is#", &reason, &what, &size)) return NULL;
    host_proc_refuse(reason, what, size);
    Py_RETURN_NONE;
}

static PyObject *compile(PyObject *module, PyObject *request) {
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(request, &bytes, &size)) return NULL;
    /* Bytecode is seldom three times the size of its source. If it is, the second request finds it cached. */
    for (size_t room = 3 * (size_t)size + 4096, used;; room = used) {
        PyObject *answer = PyBytes_FromStringAndSize(NULL, room);
        if (!answer) return NULL;
        if (host_code_compile(bytes, size, PyBytes_AS_STRING(answer), room, &used)) used = 0;
        if (used <= room) return _PyBytes_Resize(&answer, used) ? NULL : answer;
        Py_DECREF(answer);
    }
}

/* The built-in `compile` would first make the classes of `ast`, which takes longer than a small module does. */
static PyObject *translate(PyObject *module, PyObject *arguments) {
    const char *source;
    int optimize;
    if (!PyArg_ParseTuple(arguments, "yi", &source, &optimize)) return NULL;
    PyCompilerFlags flags = _PyCompilerFlags_INIT;
    flags.cf_flags = PyCF_SOURCE_IS_UTF8;
    return Py_CompileStringExFlags(source, "", Py_file_input, &flags, optimize);
}

static PyMethodDef FUNCTIONS[] = {
    {"compile", compile, METH_O, "compile(request): the sealed interpreter's answer, or no bytes if there is none."},
    {"refuse", leave_notice, METH_VARARGS, "refuse(reason, what): leaves a notice that something is not supported."},
    {"translate", translate, METH_VARARGS, "translate(source, optimize): compiles a module in this interpreter."},
    {0},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_hermitsh", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__hermitsh(void) { return PyModuleDef_Init(&MODULE); }
