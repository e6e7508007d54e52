/* What `ctypes` needs of libffi and the dynamic linker.
 *
 * Its types, structures and buffers are used by pure Python code, such as sympy's, and they work. No library can be
 * loaded, so the only functions to call are its own: `cast`, `memmove`, `memset`, `string_at` and `wstring_at`. */

#include "Python.h"

#include <dlfcn.h>
#include <ffi.h>

#include "runtime.h"

#define TYPE(name, c_type, kind) ffi_type ffi_type_##name = {sizeof(c_type), _Alignof(c_type), kind}

TYPE(void, char, FFI_TYPE_VOID);
TYPE(pointer, void *, FFI_TYPE_POINTER);
TYPE(float, float, FFI_TYPE_FLOAT);
TYPE(double, double, FFI_TYPE_DOUBLE);
TYPE(longdouble, long double, FFI_TYPE_LONGDOUBLE);
TYPE(uint8, uint8_t, FFI_TYPE_UINT8);
TYPE(sint8, int8_t, FFI_TYPE_SINT8);
TYPE(uint16, uint16_t, FFI_TYPE_UINT16);
TYPE(sint16, int16_t, FFI_TYPE_SINT16);
TYPE(uint32, uint32_t, FFI_TYPE_UINT32);
TYPE(sint32, int32_t, FFI_TYPE_SINT32);
TYPE(uint64, uint64_t, FFI_TYPE_UINT64);
TYPE(sint64, int64_t, FFI_TYPE_SINT64);

static bool is_word(const ffi_type *type) {
    return type->size == sizeof(long) && type->type != FFI_TYPE_FLOAT && type->type != FFI_TYPE_STRUCT;
}

/* Each of those five takes two or three words, and gives one. */
ffi_status ffi_prep_cif(ffi_cif *call, ffi_abi abi, unsigned count, ffi_type *result, ffi_type **arguments) {
    bool is_known = (count == 2 || count == 3) && is_word(result);
    for (unsigned i = 0; i < count; i++) is_known = is_known && is_word(arguments[i]);
    call->count = count;
    return is_known ? FFI_OK : (refuse("calling a C function", 0), FFI_BAD_TYPEDEF);
}

void ffi_call(ffi_cif *call, void *function, void *result, void **arguments) {
    long **words = (long **)arguments;
    *(long *)result = call->count == 2 ? ((long (*)(long, long))function)(*words[0], *words[1])
                                       : ((long (*)(long, long, long))function)(*words[0], *words[1], *words[2]);
}

ffi_status ffi_prep_closure(ffi_closure *closure, ffi_cif *call, void *function, void *data) {
    return refuse("a callback from C", 0), FFI_BAD_TYPEDEF;
}

void *ffi_closure_alloc(size_t size, void **code) { return *code = malloc(size); }

void ffi_closure_free(void *closure) { free(closure); }

static char *failure;

static void *fail(const char *name, const char *reason) {
    static char text[300];
    snprintf(failure = text, sizeof text, "%s: %s", name, reason);
    return NULL;
}

/* `ctypes` opens the program itself when it is imported. */
void *dlopen(const char *name, int mode) {
    if (!name) return &failure;
    refuse_native_code(name);
    return fail(name, "native code cannot run in the sandbox");
}

void *dlsym(void *restrict library, const char *restrict name) {
    /* This is how pip asks whether the C library is GNU's, and it is not. */
    if (strcmp(name, "gnu_get_libc_version")) refuse("calling a C function", 0);
    return fail(name, "undefined symbol");
}

int dlclose(void *library) { return 0; }

char *dlerror(void) {
    char *text = failure;
    failure = NULL;
    return text;
}
