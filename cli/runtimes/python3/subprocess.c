/* The module `_posixsubprocess`, which `subprocess` starts its children with. CPython's own needs `fork`. */

#include "Python.h"

#include <fcntl.h>
#include <signal.h>

#include "pycore_interp.h"
#include "runtime.h"

typedef struct {
    PyObject *arguments, *executables, *kept_fds, *directory, *environment, *group, *groups, *user, *preexec;
    int closes_fds, restores_signals, leads_session, process_group, umask;
    /* For each standard stream, the child's end and the parent's, or -1. */
    int child_fds[3], parent_fds[3];
} Request;

/* Gives a list of bytes objects, and in `strings` a null-ended array of their contents, to be freed. */
static PyObject *encode_all(PyObject *sequence, char ***strings) {
    PyObject *list = PySequence_List(sequence);
    if (!list) return NULL;
    if (!(*strings = calloc(PyList_GET_SIZE(list) + 1, sizeof **strings))) return Py_DECREF(list), PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++) {
        PyObject *bytes;
        if (!PyUnicode_FSConverter(PyList_GET_ITEM(list, i), &bytes)) return Py_DECREF(list), NULL;
        PyList_SetItem(list, i, bytes);
        (*strings)[i] = PyBytes_AS_STRING(bytes);
    }
    return list;
}

/* Reads `pass_fds` into a set. */
static int read_kept_fds(PyObject *numbers, fd_set *kept) {
    FD_ZERO(kept);
    for (long i = 0, fd, last = -1; i < PyTuple_GET_SIZE(numbers); i++, last = fd) {
        fd = PyLong_AsLong(PyTuple_GET_ITEM(numbers, i));
        if (fd <= last || fd >= FD_SETSIZE) return PyErr_SetString(PyExc_ValueError, "bad value(s) in fds_to_keep"), -1;
        FD_SET(fd, kept);
    }
    return 0;
}

static int connect_streams(Request *request) {
    int *fds = request->child_fds;
    for (int i = 0; i < 3; i++) {
        if (request->parent_fds[i] != -1 && close(request->parent_fds[i])) return -1;
    }
    /* A source that an earlier stream is about to replace is moved out of the way. */
    for (int i = 1; i < 3; i++) {
        if (fds[i] != -1 && fds[i] < i && (fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 3)) < 0) return -1;
    }
    for (int i = 0; i < 3; i++) {
        if (fds[i] != -1 && (fds[i] == i ? fcntl(i, F_SETFD, 0) : dup2(fds[i], i)) < 0) return -1;
    }
    return 0;
}

static int take_identity(const Request *request) {
    if (request->groups != Py_None) return errno = EPERM, -1;
    if (request->group != Py_None && setgid(PyLong_AsUnsignedLongMask(request->group))) return -1;
    return request->user != Py_None ? setuid(PyLong_AsUnsignedLongMask(request->user)) : 0;
}

static int fail_about(PyObject *name) { return PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, name), -1; }

static int fail_in_preexec(void) {
    PyErr_Clear();
    PyObject *module = PyImport_ImportModule("subprocess");
    PyObject *kind = module ? PyObject_GetAttrString(module, "SubprocessError") : NULL;
    if (kind) PyErr_SetString(kind, "Exception occurred in preexec_fn.");
    Py_XDECREF(kind);
    Py_XDECREF(module);
    return -1;
}

/* Does all that comes before `execve` to the child that is being made. On failure an exception is set. */
static int set_up_child(Request *request, const char *directory, const fd_set *kept, int report_fd) {
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        if (FD_ISSET(fd, kept) && fd != report_fd && fcntl(fd, F_SETFD, 0)) return fail_about(NULL);
    }
    if (connect_streams(request)) return fail_about(NULL);
    if (directory && chdir(directory)) return fail_about(request->directory);
    if (request->umask >= 0) umask(request->umask);
    if (request->restores_signals) signal(SIGPIPE, SIG_DFL), signal(SIGXFSZ, SIG_DFL);
    if (request->leads_session && setsid() < 0) return fail_about(NULL);
    if (request->process_group >= 0 && setpgid(0, request->process_group)) return fail_about(NULL);
    if (take_identity(request)) return fail_about(NULL);
    if (request->preexec != Py_None) {
        PyObject *result = PyObject_CallNoArgs(request->preexec);
        if (!result) return abandon_child(0), fail_in_preexec();
        Py_DECREF(result);
    }
    for (int fd = 3, first; request->closes_fds && fd < FD_SETSIZE; fd++) {
        for (first = fd; fd < FD_SETSIZE && !FD_ISSET(fd, kept);) fd++;
        close_fds(first, fd);
    }
    return 0;
}

/* Runs the first of `paths` that can be run, and otherwise gives the error that says most. */
static int exec_first(char **paths, char **arguments, char **environment) {
    int error = ENOENT;
    for (; *paths; paths++) {
        /* Trying a missing file leaves a notice, so only the last one is tried. */
        if (access(*paths, F_OK) && (paths[1] || error != ENOENT)) continue;
        if (!execve(*paths, arguments, environment)) return 0;
        if (error == ENOENT) error = errno;
    }
    return error;
}

static PyObject *fork_exec(PyObject *module, PyObject *words) {
    Request r;
    int *child = r.child_fds, *parent = r.parent_fds, report_fds[2], unused;
    if (!PyArg_ParseTuple(words, "OOpO!OOiiiiiiiippiOOOiOp:fork_exec", &r.arguments, &r.executables, &r.closes_fds,
                          &PyTuple_Type, &r.kept_fds, &r.directory, &r.environment, &child[0], &parent[0], &parent[1],
                          &child[1], &parent[2], &child[2], &report_fds[0], &report_fds[1], &r.restores_signals,
                          &r.leads_session, &r.process_group, &r.group, &r.groups, &r.user, &r.umask, &r.preexec, &unused)) {
        return NULL;
    }
    if (r.preexec != Py_None && PyInterpreterState_Get()->finalizing) {
        return PyErr_Format(PyExc_PythonFinalizationError, "preexec_fn not supported at interpreter shutdown");
    }
    fd_set kept;
    char **paths = NULL, **arguments = NULL, **environment = NULL;
    PyObject *held[4] = {0}, *result = NULL;
    if (read_kept_fds(r.kept_fds, &kept) || !(held[0] = encode_all(r.executables, &paths)) ||
        !(held[1] = encode_all(r.arguments, &arguments)) ||
        (r.environment != Py_None && !(held[2] = encode_all(r.environment, &environment))) ||
        (r.directory != Py_None && !PyUnicode_FSConverter(r.directory, &held[3]))) {
        goto done;
    }

    /* A finalizer that ran meanwhile would close the child's descriptors, not ours. */
    int was_collecting = PyGC_Disable();
    pid_t pid = begin_child();
    if (pid < 0) {
        fail_about(NULL);
    } else if (set_up_child(&r, held[3] ? PyBytes_AS_STRING(held[3]) : NULL, &kept, report_fds[1])) {
        abandon_child(0);
    } else {
        int error = exec_first(paths, arguments, environment ?: environ);
        /* `subprocess` reads this report and names the program in the exception. */
        if (error) abandon_child(255), dprintf(report_fds[1], "OSError:%x:", error);
        result = PyLong_FromLong(pid);
    }
    if (was_collecting) PyGC_Enable();
done:
    for (int i = 0; i < 4; i++) Py_XDECREF(held[i]);
    free(paths), free(arguments), free(environment);
    return result;
}

static PyMethodDef FUNCTIONS[] = {{"fork_exec", fork_exec, METH_VARARGS, "Starts a child process, for subprocess."}, {0}};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_posixsubprocess", .m_methods = FUNCTIONS};

PyMODINIT_FUNC PyInit__posixsubprocess(void) { return PyModuleDef_Init(&MODULE); }
