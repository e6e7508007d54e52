/* Starting the interpreter.
 *
 * CPython starts in two phases. The first makes the types and the import system, and hardly depends on the options
 * or the environment. `hermitsh install` runs it once, imports what every run needs, and saves the memory as an image.
 * A run resumes from there with its own settings, unless one of them is among the few that the first phase reads. */

#include "Python.h"

#include "pycore_fileutils.h"
#include "pycore_initconfig.h"
#include "pycore_interp.h"
#include "pycore_pystate.h"
#include "pycore_runtime.h"
#include "runtime.h"

static void call(const char *function) {
    PyObject *module = PyImport_ImportModule("_hermitsh_start");
    PyObject *result = module ? PyObject_CallMethod(module, function, NULL) : NULL;
    if (!result) Py_FatalError("hermitsh's part of the start failed");
    Py_DECREF(result);
    Py_DECREF(module);
}

/* The second phase makes the registry of codecs, and imports `encodings`. The linker sends it here, since an image has
 * both already. */
PyStatus __real__PyCodec_InitRegistry(PyInterpreterState *interpreter);
PyStatus __wrap__PyCodec_InitRegistry(PyInterpreterState *interpreter) {
    return interpreter->codecs.initialized ? PyStatus_Ok() : __real__PyCodec_InitRegistry(interpreter);
}

/* A thread has a third of the main one's stack, so it may recurse through C a third as deeply. That is still enough
 * for Python's default limit of 1,000 calls. */
void __real__PyThreadState_Bind(PyThreadState *thread);
void __wrap__PyThreadState_Bind(PyThreadState *thread) {
    __real__PyThreadState_Bind(thread);
    if (!_Py_IsMainThread()) thread->c_recursion_remaining = Py_C_RECURSION_LIMIT / 3;
}

/* The process is about to end, so taking apart the built-in types and the interned strings is wasted work. */
void __wrap__PyTypes_FiniTypes(PyInterpreterState *interpreter) {}
void __wrap__PyUnicode_ClearInterned(PyInterpreterState *interpreter) {}

static void read_settings(PyConfig *config, int count, char **arguments) {
    PyPreConfig early;
    PyPreConfig_InitPythonConfig(&early);
    check(Py_PreInitializeFromBytesArgs(&early, count, arguments));
    PyConfig_InitPythonConfig(config);
    check(PyConfig_SetBytesArgv(config, count, arguments));
    config->_init_main = 0;
}

static void start_afresh(int count, char **arguments) {
    load_frozen_modules();
    PyConfig config;
    read_settings(&config, count, arguments);
    check(Py_InitializeFromConfig(&config));
}

/* Whether an argument may be one that chooses the allocator, which must not change under the image's objects. */
static bool may_choose_allocator(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        if (arguments[i][0] == '-' && strchr(arguments[i], 'X')) return true;
    }
    return getenv("PYTHONMALLOC") || getenv("PYTHONDEVMODE");
}

static void resume(int count, char **arguments) {
    if (may_choose_allocator(count, arguments)) discard_image();
    /* The locale and UTF-8 mode are settled again, which CPython does only if it seems not to have started. */
    _PyRuntime.preinitialized = _PyRuntime.core_initialized = 0;
    _Py_ResetForceASCII();
    PyConfig config;
    read_settings(&config, count, arguments);
    _PyRuntime.core_initialized = 1;
    check(PyConfig_Read(&config));
    const PyConfig *saved = _Py_GetConfig();
#define DIFFERS(field) (config.field != saved->field)
    if (DIFFERS(use_hash_seed) || DIFFERS(optimization_level) || DIFFERS(verbose) || DIFFERS(import_time) ||
        DIFFERS(int_max_str_digits) || DIFFERS(code_debug_ranges) || DIFFERS(use_frozen_modules) || config.home) {
        discard_image();
    }
    check(Py_InitializeFromConfig(&config));
}

/* `os.environ` is a view of this dictionary, which `posix` filled when the image was made. */
static void renew_environment(void) {
    PyObject *posix = PyImport_ImportModule("posix");
    PyObject *variables = posix ? PyObject_GetAttrString(posix, "environ") : NULL;
    if (!variables) Py_FatalError("there is no posix.environ");
    PyDict_Clear(variables);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals) continue;
        PyObject *name = PyBytes_FromStringAndSize(*entry, equals - *entry), *value = PyBytes_FromString(equals + 1);
        if (!name || !value || !PyDict_SetDefault(variables, name, value)) Py_FatalError("the environment is too large");
        Py_DECREF(name);
        Py_DECREF(value);
    }
    Py_DECREF(variables);
    Py_DECREF(posix);
}

int main(int count, char **arguments) {
    /* The two steps of `hermitsh install`. */
    if (!is_resumed && count == 3 && !strcmp(arguments[1], "--freeze-modules")) return freeze_modules(arguments[2]), 0;
    if (!is_resumed && count == 3 && !strcmp(arguments[1], "--save-image")) {
        start_afresh(1, arguments);
        call("open_library");
        check(__real__PyCodec_InitRegistry(PyInterpreterState_Get()));
        call("preload");
        return save_image(arguments[2]) ? perror(arguments[2]), 1 : 0;
    }

    /* The sealed interpreter of wasi/src/bytecode, which needs no second phase. */
    if (is_resumed && count == 2 && !strcmp(arguments[1], "--serve-bytecode")) return call("serve"), 1;

    if (is_resumed) {
        resume(count, arguments);
        renew_environment();
    } else {
        start_afresh(count, arguments);
    }
    call("prepare");
    check(_Py_InitializeMain());
    call("finish");
    return Py_RunMain();
}
