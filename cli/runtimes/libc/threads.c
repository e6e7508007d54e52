/* What musl's threads need of a kernel. Each thread is an instance of the module over the one memory, and hermitsh
 * runs one at a time. */

#include "kernel.h"

#include <semaphore.h>
#include <stdarg.h>

#include "libc.h"
#include "pthread_impl.h"

/* Nothing guards the end of a stack in memory, so it is large enough for the deepest recursion that CPython allows. */
#define THREAD_STACK (3 << 20)

typedef struct {
    int (*function)(void *);
    void *argument;
    uintptr_t thread_pointer;
} Launch;

HERMITSH(thread_spawn)(void *stack, Launch *launch);
HERMITSH(thread_exit)(void);
HERMITSH(thread_wait)(int *word, int expected, uint64_t deadline);
HERMITSH(thread_wake)(int *word, int count);

PER_THREAD uintptr_t hermitsh_thread_pointer;

static struct pthread main_thread, signal_thread;
static int last_id;

static void adopt(struct pthread *thread) {
    thread->self = thread->next = thread->prev = thread;
    thread->detach_state = DT_JOINABLE;
    thread->locale = &libc.global_locale;
    thread->robust_list.head = &thread->robust_list.head;
    thread->tid = ++last_id;
    hermitsh_thread_pointer = (uintptr_t)TP_ADJ(thread);
}

void start_threads(void) {
    libc.can_do_threads = true;
    libc.tls_align = _Alignof(max_align_t);
    libc.tls_size = (sizeof(struct pthread) + 3 * libc.tls_align) & -libc.tls_align;
    __default_stacksize = THREAD_STACK, __default_guardsize = 0;
    last_id = identity().pid - 1;
    adopt(&main_thread);
}

bool is_main_thread(void) { return __pthread_self() == &main_thread; }

/* A smaller stack would overflow into the heap. */
int pthread_attr_setstacksize(pthread_attr_t *attributes, size_t size) {
    attributes->_a_stacksize = THREAD_STACK;
    return size < PTHREAD_STACK_MIN ? EINVAL : 0;
}

hidden int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...) {
    if (!(flags & CLONE_THREAD)) return refuse("fork", ENOSYS);
    va_list more;
    va_start(more, argument);
    *va_arg(more, int *) = ++last_id;
    Launch *launch = (Launch *)(((uintptr_t)stack - sizeof *launch) & ~15);
    *launch = (Launch){function, argument, va_arg(more, uintptr_t)};
    va_end(more);
    long error = from_wasi(host_thread_spawn(launch, launch));
    return error == -ENOTSUP ? refuse("a thread", ENOTSUP) : error ?: last_id;
}

/* Where hermitsh starts a thread. With no `launch`, it is one that runs signal handlers for a busy program. */
__attribute__((export_name("run_thread"))) void run_thread(Launch *launch) {
    if (launch) {
        hermitsh_thread_pointer = launch->thread_pointer;
        launch->function(launch->argument);
    } else {
        adopt(&signal_thread);
        run_signal_handlers();
    }
}

/* musl holds the lock on its list of threads until a thread is gone, and leaves it to the kernel to release. */
void sys_exit_thread(void) {
    __thread_list_lock = 0;
    host_thread_wake((int *)&__thread_list_lock, INT32_MAX);
    host_thread_exit();
    __builtin_trap();
}

/* A thread cannot free the stack that it is on, so the next one to end does. */
hidden void __unmapself(void *start, size_t size) {
    static void *abandoned;
    free(abandoned);
    abandoned = start;
    sys_exit_thread();
}

/* A named semaphore is this process's alone. That is enough for `multiprocessing`'s locks and pools of threads. */
sem_t *sem_open(const char *name, int flags, ...) {
    if (!(flags & O_CREAT)) return errno = -refuse("a semaphore that processes share", ENOSYS), SEM_FAILED;
    va_list more;
    va_start(more, flags);
    va_arg(more, mode_t);
    unsigned value = va_arg(more, unsigned);
    va_end(more);
    sem_t *semaphore = malloc(sizeof *semaphore);
    return semaphore && !sem_init(semaphore, false, value) ? semaphore : (free(semaphore), SEM_FAILED);
}

int sem_close(sem_t *semaphore) { return free(semaphore), 0; }

int sem_unlink(const char *name) { return 0; }

long sys_futex(int *word, int operation, int value, const Time *timeout) {
    switch (operation & ~FUTEX_PRIVATE) {
    case FUTEX_WAIT: {
        uint64_t deadline = deadline_after(timeout);
        return WAITING(host_thread_wait(word, value, deadline));
    }
    case FUTEX_WAKE: return from_wasi(host_thread_wake(word, value));
    /* Waking a waiter is always allowed in place of moving it. */
    case FUTEX_REQUEUE: return from_wasi(host_thread_wake(word, INT32_MAX));
    }
    return -ENOSYS;
}
