/* Signal handlers, masks and the alarm.
 *
 * hermitsh knows only which signals are ignored and which are caught. A caught one ends the main thread's wait, which
 * then runs the handler. If that thread is busy, hermitsh starts another to run it. Only the main thread's mask holds
 * a signal back. */

#include "kernel.h"

#include <sys/time.h>

#include "ksigaction.h"

#define BIT(signal) (1ull << ((signal) - 1))
#define UNSTOPPABLE (BIT(SIGKILL) | BIT(SIGSTOP))

HERMITSH(signal_ignored)(uint64_t *mask);
HERMITSH(signal_set)(uint64_t caught, uint64_t ignored, void *handler_stack);
HERMITSH(signal_take)(int *signal);
HERMITSH(signal_interrupt)(void);
HERMITSH(signal_send)(pid_t pid, int signal);
HERMITSH(signal_alarm)(const uint64_t wanted[2], uint64_t found[2]);

static struct k_sigaction actions[_NSIG];
static uint64_t handled, ignored, blocked, pending;
static PER_THREAD uint64_t blocked_in_other_thread, ignored_in_child;
static _Alignas(16) char handler_stack[64 << 10];

/* A blocked signal is caught, so that it can be held here. */
static void tell_host(void) {
    host_signal_set((handled | blocked) & ~ignored, ignored, handler_stack + sizeof handler_stack);
}

void start_signals(void) {
    host_signal_ignored(&ignored);
    for (int signal = 1; signal < _NSIG; signal++) actions[signal].handler = ignored & BIT(signal) ? SIG_IGN : SIG_DFL;
}

void adopt_signals_in_child(void) { ignored_in_child = ignored; }

static void collect(void) {
    for (int signal; !host_signal_take(&signal) && signal;) pending |= BIT(signal);
}

static bool run_handler(int signal) {
    struct k_sigaction action = actions[signal];
    if (action.handler == SIG_IGN) return false;
    if (action.handler == SIG_DFL) return host_signal_send(identity().pid, signal), false;
    if (action.flags & SA_RESETHAND) sys_sigaction(signal, &(struct k_sigaction){SIG_DFL}, NULL);
    if (action.flags & SA_SIGINFO) {
        ((void (*)(int, siginfo_t *, void *))action.handler)(signal, &(siginfo_t){.si_signo = signal}, NULL);
    } else {
        action.handler(signal);
    }
    return true;
}

/* Acts on the signals that have arrived and are not blocked, and says whether a handler has run since the last call. */
bool run_signal_handlers(void) {
    static bool has_run;
    if (is_making_child) return false;
    collect();
    while (pending & ~blocked) {
        int signal = __builtin_ctzll(pending & ~blocked) + 1;
        pending &= ~BIT(signal);
        if (run_handler(signal)) has_run = true;
    }
    if (!is_main_thread()) return has_run && !host_signal_interrupt();
    bool answer = has_run;
    has_run = false;
    return answer;
}

long sys_sigaction(int signal, const void *wanted, void *found) {
    if (wanted && BIT(signal) & UNSTOPPABLE) return -EINVAL;
    if (found) *(struct k_sigaction *)found = actions[signal];
    if (!wanted) return 0;
    const struct k_sigaction *action = wanted;
    uint64_t bit = BIT(signal), to_ignore = action->handler == SIG_IGN ? bit : 0;
    if (is_making_child) {
        ignored_in_child = ignored_in_child & ~bit | to_ignore;
        return from_wasi(host_signal_set(0, ignored_in_child, NULL));
    }
    actions[signal] = *action;
    ignored = ignored & ~bit | to_ignore, pending &= ~to_ignore;
    handled = to_ignore || action->handler == SIG_DFL ? handled & ~bit : handled | bit;
    tell_host();
    return 0;
}

long sys_sigprocmask(int how, const uint64_t *wanted, uint64_t *found) {
    if (is_making_child) return 0;
    uint64_t *mask = is_main_thread() ? &blocked : &blocked_in_other_thread, earlier = *mask;
    if (wanted) {
        *mask = (how == SIG_BLOCK ? earlier | *wanted : how == SIG_UNBLOCK ? earlier & ~*wanted : *wanted) & ~UNSTOPPABLE;
    }
    if (found) *found = earlier;
    if (mask == &blocked && blocked != earlier) {
        tell_host();
        if (earlier & ~blocked) run_signal_handlers();
    }
    return 0;
}

long sys_sigpending(uint64_t *out) {
    collect();
    *out = pending & blocked;
    return 0;
}

long sys_sigtimedwait(const uint64_t *wanted, siginfo_t *out, const Time *timeout) {
    const uint64_t deadline = deadline_after(timeout), pause = BILLION / 200;
    for (collect(); !(pending & *wanted); collect()) {
        uint64_t time = now(CLOCK_MONOTONIC);
        if (time >= deadline) return -EAGAIN;
        TRY(sys_poll(NULL, 0, deadline - time < pause ? deadline : time + pause));
    }
    int signal = __builtin_ctzll(pending & *wanted) + 1;
    pending &= ~BIT(signal);
    if (out) *out = (siginfo_t){.si_signo = signal};
    return signal;
}

long sys_kill(pid_t pid, int signal) {
    TRY(from_wasi(host_signal_send(pid, signal)));
    run_signal_handlers();
    return 0;
}

/* Each record is an interval and then a first delay, as seconds and microseconds. */
long sys_setitimer(int which, const long wanted[4], long found[4]) {
    if (which != ITIMER_REAL) return (unsigned)which > ITIMER_PROF ? -EINVAL : refuse("a timer of processor time", EINVAL);
    uint64_t new[2], old[2];
    for (int i = 0; wanted && i < 2; i++) {
        if (wanted[2 * i] < 0 || wanted[2 * i + 1] < 0) return -EINVAL;
        new[i] = (uint64_t)wanted[2 * i] * BILLION + wanted[2 * i + 1] * 1000ull;
    }
    TRY(from_wasi(host_signal_alarm(wanted ? new : NULL, old)));
    for (int i = 0; found && i < 2; i++) found[2 * i] = old[i] / BILLION, found[2 * i + 1] = old[i] % BILLION / 1000;
    return 0;
}

/* musl gives the kernel this address to return to from a handler. Ours are plain calls. */
hidden void __restore_rt(void) {}
hidden void __restore(void) {}
