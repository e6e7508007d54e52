/* Where musl finds the record of the running thread. */

extern uintptr_t hermitsh_thread_pointer;

static inline uintptr_t __get_tp(void) { return hermitsh_thread_pointer; }

#define MC_PC __gregs[0]
