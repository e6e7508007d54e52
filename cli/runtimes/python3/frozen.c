/* The modules that are part of the interpreter.
 *
 * CPython's own build compiles them with a first, smaller interpreter and links the result into a second. Here the
 * one interpreter compiles them into files when it is installed, and reads those when it starts without its image. */

#include "Python.h"

#include <marshal.h>

#include "Python/frozen_modules/getpath.h"
#include "pycore_import.h"
#include "runtime.h"

#define COMPILED LIBRARY "/frozen/%s"

unsigned char _Py_M__getpath[];

static struct _frozen bootstrap[] = {
    {"_frozen_importlib"}, {"_frozen_importlib_external"}, {"zipimport"}, {"_hermitsh_start"}, {0},
};

static struct _frozen standard[] = {
    {"abc"},  {"codecs"},    {"io"},      {"_collections_abc"}, {"_sitebuiltins"},       {"genericpath"},
    {"os"},   {"posixpath"}, {"os.path"}, {"importlib.util"},   {"importlib.machinery"}, {"runpy"},
    {"site"}, {"stat"},      {0},
};

static const struct _frozen none[] = {{0}};

static const struct _module_alias aliases[] = {
    {"_frozen_importlib", "importlib._bootstrap"},
    {"_frozen_importlib_external", "importlib._bootstrap_external"},
    {"os.path", "posixpath"},
    {0},
};

const struct _frozen *_PyImport_FrozenBootstrap = bootstrap, *_PyImport_FrozenStdlib = standard;
const struct _frozen *_PyImport_FrozenTest = none, *PyImport_FrozenModules;
const struct _module_alias *_PyImport_FrozenAliases = aliases;

static _Noreturn void fail(const char *path) {
    fprintf(stderr, "python3: %s: %s\n", path, strerror(errno));
    exit(126);
}

/* Gives a file's bytes with a zero after them. */
static char *read_file(const char *path, int *size) {
    struct stat found;
    FILE *file = fopen(path, "rb");
    char *bytes = file && !fstat(fileno(file), &found) ? calloc(found.st_size + 1, 1) : NULL;
    if (!bytes || fread(bytes, 1, found.st_size, file) != found.st_size || fclose(file)) fail(path);
    *size = found.st_size;
    return bytes;
}

static void freeze(const char *name, const char *source) {
    const char *original = name;
    for (const struct _module_alias *alias = aliases; alias->name; alias++) {
        if (!strcmp(alias->name, name)) original = alias->orig;
    }
    char path[PATH_MAX], label[100];
    snprintf(label, sizeof label, "<frozen %s>", original);
    if (!source) {
        int end = snprintf(path, sizeof path, LIBRARY "/%s", original);
        for (char *dot = path + sizeof LIBRARY; (dot = strchr(dot, '.'));) *dot = '/';
        strcpy(path + end, ".py");
    }
    PyObject *code = Py_CompileStringExFlags(read_file(source ?: path, &(int){0}), label, Py_file_input, NULL, 0);
    if (!code) Py_FatalError(label);
    snprintf(path, sizeof path, COMPILED, name);
    FILE *file = fopen(path, "wb");
    if (file) PyMarshal_WriteObjectToFile(code, file, Py_MARSHAL_VERSION);
    if (!file || fclose(file)) fail(path);
}

void freeze_modules(const char *getpath_source) {
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config._install_importlib = config._init_main = 0;
    check(Py_InitializeFromConfig(&config));
    mkdir(LIBRARY "/frozen", 0755);
    freeze("getpath", getpath_source);
    for (struct _frozen *module = bootstrap; module->name; module++) freeze(module->name, NULL);
    for (struct _frozen *module = standard; module->name; module++) freeze(module->name, NULL);
}

static void load(struct _frozen *module) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, COMPILED, module->name);
    module->code = (unsigned char *)read_file(path, &module->size);
}

void load_frozen_modules(void) {
    for (struct _frozen *module = bootstrap; module->name; module++) load(module);
    for (struct _frozen *module = standard; module->name; module++) load(module);
    struct _frozen getpath = {"getpath"};
    load(&getpath);
    if (getpath.size > sizeof _Py_M__getpath) Py_FatalError("getpath is too large");
    memcpy(_Py_M__getpath, getpath.code, getpath.size);
}
