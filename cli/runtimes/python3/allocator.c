/* CPython's allocator, with a short way in.
 *
 * Its entry points call through a table, so that tracemalloc can take their place. In WebAssembly a call through a
 * pointer costs several times what it does natively, so these call the usual allocator directly while it is in use.
 * There is one interpreter, so its state need not be looked up either. */

#include "Python.h"

void *hooked_malloc(size_t size);
void hooked_free(void *block);

#define PyObject_Malloc hooked_malloc
#define PyObject_Free hooked_free
#include "Objects/obmalloc.c"
#undef PyObject_Malloc
#undef PyObject_Free

__attribute__((noinline)) void *PyObject_Malloc(size_t size) {
    void *block = NULL;
    if (_PyObject.malloc == _PyObject_Malloc) {
        __attribute__((always_inline)) block = pymalloc_alloc(&obmalloc_state_main, NULL, size);
    }
    return block ?: hooked_malloc(size);
}

__attribute__((noinline)) void PyObject_Free(void *block) {
    bool is_freed = false;
    if (block && _PyObject.free == _PyObject_Free) {
        __attribute__((always_inline)) is_freed = pymalloc_free(&obmalloc_state_main, NULL, block);
    }
    if (!is_freed) hooked_free(block);
}
