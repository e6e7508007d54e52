/* The heap's supply of memory, and mappings, which are copies on the heap. */

#include "kernel.h"

#include <sys/mman.h>

#define WASM_PAGE 65536
/* The least that memory grows by, in WebAssembly's pages. */
#define STEP 16

HERMITSH(memory_reserve)(size_t pages);

extern char __heap_end;

/* Only the allocator calls this, with its lock held. */
void *sbrk(intptr_t more) {
    static uintptr_t end;
    if (!end) end = (uintptr_t)&__heap_end;
    size_t room = __builtin_wasm_memory_size(0) * WASM_PAGE - end;
    if ((size_t)more > room) {
        size_t pages = ((more - room) / WASM_PAGE + STEP) / STEP * STEP;
        if (host_memory_reserve(pages) || __builtin_wasm_memory_grow(0, pages) == -1) return errno = ENOMEM, (void *)-1;
    }
    end += more;
    return (void *)(end - more);
}

/* The names of musl's for the allocator that emmalloc lacks. */
void *__libc_realloc(void *block, size_t size) { return realloc(block, size); }

void *reallocarray(void *block, size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? errno = ENOMEM, NULL : realloc(block, size);
}

long sys_mmap(size_t size, int protection, int flags, int fd, int64_t offset) {
    bool is_file = !(flags & MAP_ANONYMOUS);
    if (!size || flags & MAP_FIXED) return -EINVAL;
    if (is_file && flags & MAP_SHARED && protection & PROT_WRITE) return refuse("writing to a file through mmap", ENODEV);
    char *start = aligned_alloc(4096, (size + 4095) & ~4095);
    if (!start) return -ENOMEM;
    long filled = is_file ? sys_pread(fd, &(struct iovec){start, size}, 1, offset) : 0;
    if (filled < 0) return free(start), filled;
    memset(start + filled, 0, size - filled);
    return (long)start;
}

long sys_munmap(void *start) {
    free(start);
    return 0;
}
