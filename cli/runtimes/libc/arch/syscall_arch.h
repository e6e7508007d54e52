/* musl's way into the kernel. The numbers and records are those of Linux on 32-bit RISC-V, whose C types are the same
 * as WebAssembly's. `syscall.c` is that kernel. */

#define __SYSCALL_LL_E(x) (long)(x), (long)((unsigned long long)(x) >> 32)
#define __SYSCALL_LL_O(x) __SYSCALL_LL_E(x)
#define IPC_64 0

long hermitsh_syscall(long number, long a, long b, long c, long d, long e, long f);

static inline long __syscall0(long n) { return hermitsh_syscall(n, 0, 0, 0, 0, 0, 0); }
static inline long __syscall1(long n, long a) { return hermitsh_syscall(n, a, 0, 0, 0, 0, 0); }
static inline long __syscall2(long n, long a, long b) { return hermitsh_syscall(n, a, b, 0, 0, 0, 0); }
static inline long __syscall3(long n, long a, long b, long c) { return hermitsh_syscall(n, a, b, c, 0, 0, 0); }
static inline long __syscall4(long n, long a, long b, long c, long d) { return hermitsh_syscall(n, a, b, c, d, 0, 0); }
static inline long __syscall5(long n, long a, long b, long c, long d, long e) {
    return hermitsh_syscall(n, a, b, c, d, e, 0);
}
static inline long __syscall6(long n, long a, long b, long c, long d, long e, long f) {
    return hermitsh_syscall(n, a, b, c, d, e, f);
}
