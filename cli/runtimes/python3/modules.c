/* The table of built-in modules. There are no others in C, since no library can be loaded. */

#include "Python.h"

#define MODULES(X)                                                                                                    \
    X(_abc) X(_ast) X(_asyncio) X(_bisect) X(_blake2) X(_bz2) X(_codecs) X(_codecs_cn) X(_codecs_hk)                  \
    X(_codecs_iso2022) X(_codecs_jp) X(_codecs_kr) X(_codecs_tw) X(_collections) X(_contextvars) X(_csv) X(_ctypes)   \
    X(_datetime) X(_decimal) X(_elementtree) X(_functools) X(_heapq) X(_hermitsh) X(_hermitsh_keys) X(_imp) X(_io)    \
    X(_json) X(_locale) X(_lsprof) X(_lzma) X(_md5) X(_multibytecodec) X(_multiprocessing) X(_opcode) X(_operator)    \
    X(_pickle) X(_posixsubprocess) X(_queue) X(_random) X(_sha1) X(_sha2) X(_sha3) X(_signal) X(_socket) X(_sqlite3)  \
    X(_sre) X(_stat) X(_statistics) X(_string) X(_struct) X(_suggestions) X(_symtable) X(_sysconfig) X(_thread)       \
    X(_tokenize) X(_tracemalloc) X(_typing) X(_weakref) X(_zoneinfo) X(array) X(atexit) X(binascii) X(cmath)          \
    X(errno) X(faulthandler) X(fcntl) X(gc) X(grp) X(itertools) X(math) X(mmap) X(posix) X(pwd) X(pyexpat)            \
    X(resource) X(select) X(termios) X(time) X(unicodedata) X(zlib)

#undef errno
#define DECLARE(name) PyObject *PyInit_##name(void);
#define ENTRY(name) {#name, PyInit_##name},

MODULES(DECLARE)
PyObject *PyMarshal_Init(void), *_PyWarnings_Init(void);

struct _inittab _PyImport_Inittab[] = {
    MODULES(ENTRY){"_warnings", _PyWarnings_Init}, {"marshal", PyMarshal_Init}, {"builtins"}, {"sys"}, {0},
};
