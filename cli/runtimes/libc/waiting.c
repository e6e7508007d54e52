/* Clocks, sleeping and polling. */

#include "kernel.h"

WASI(clock_time_get)(int clock, uint64_t precision, uint64_t *out);
HERMITSH(fd_poll)(struct pollfd *fds, size_t count, uint64_t deadline, int *ready);

/* WASI numbers the first four clocks as Linux does. */
uint64_t now(clockid_t clock) {
    uint64_t time;
    host_clock_time_get(clock, 1, &time);
    return time;
}

static uint64_t nanoseconds(const Time *time) {
    return time->seconds > INT64_MAX / BILLION ? INT64_MAX : time->seconds * BILLION + (int32_t)time->nanos;
}

uint64_t deadline_after(const Time *timeout) { return timeout ? now(CLOCK_MONOTONIC) + nanoseconds(timeout) : NEVER; }

long sys_clock_gettime(clockid_t clock, Time *out) {
    if ((unsigned)clock > CLOCK_BOOTTIME) return -EINVAL;
    bool is_date = clock == CLOCK_REALTIME_COARSE;
    uint64_t time = now(clock <= CLOCK_THREAD_CPUTIME_ID ? clock : is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    *out = (Time){time / BILLION, time % BILLION};
    return 0;
}

long sys_sleep(clockid_t clock, int flags, const Time *wanted, Time *left) {
    Time time;
    if (wanted->seconds < 0 || (uint32_t)wanted->nanos >= BILLION) return -EINVAL;
    TRY(sys_clock_gettime(clock, &time));
    uint64_t length = nanoseconds(wanted), passed = flags & TIMER_ABSTIME ? nanoseconds(&time) : 0;
    uint64_t deadline = now(CLOCK_MONOTONIC) + (length > passed ? length - passed : 0);
    long error = sys_poll(NULL, 0, deadline);
    uint64_t end = now(CLOCK_MONOTONIC), rest = deadline > end ? deadline - end : 0;
    if (error && left && !passed) *left = (Time){rest / BILLION, rest % BILLION};
    return error;
}

long sys_poll(struct pollfd *fds, size_t count, uint64_t deadline) {
    int ready;
    if (count == 1 && !before_lone_poll(fds, &deadline)) return fds->revents = 0;
    return WAITING(host_fd_poll(fds, count, deadline, &ready)) ?: ready;
}

long sys_select(int count, fd_set *reading, fd_set *writing, fd_set *urgent, const Time *timeout) {
    if ((unsigned)count > MOST_FDS) return -EINVAL;
    struct {
        fd_set *set;
        short asks, accepts;
    } kinds[] = {{reading, POLLIN, POLLIN | POLLHUP | POLLERR}, {writing, POLLOUT, POLLOUT | POLLERR}, {urgent, POLLPRI, 0}};
    struct pollfd fds[MOST_FDS];
    size_t used = 0;
    for (int fd = 0; fd < count; fd++) {
        fds[used] = (struct pollfd){fd};
        for (int i = 0; i < 3; i++) fds[used].events |= kinds[i].set && FD_ISSET(fd, kinds[i].set) ? kinds[i].asks : 0;
        used += fds[used].events != 0;
    }
    TRY(sys_poll(fds, used, deadline_after(timeout)));
    long ready = 0;
    for (struct pollfd *polled = fds; polled < fds + used; polled++) {
        if (polled->revents & POLLNVAL) return -EBADF;
        for (int i = 0; i < 3; i++) {
            if (!(polled->events & kinds[i].asks)) continue;
            if (polled->revents & kinds[i].accepts) ready++;
            else FD_CLR(polled->fd, kinds[i].set);
        }
    }
    return ready;
}
