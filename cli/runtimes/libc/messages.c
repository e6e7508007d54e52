/* Sending and receiving on sockets.
 *
 * A relay connects only once it has a whole request, but programs expect a failure to connect before they read: urllib
 * makes a URLError only of an error from `connect` or `send`. So a `send` to a relay waits for the outcome, for as long
 * as the program was ready to wait for the `send`. Python shows that time only in the `poll` just before, and the wait
 * is then taken out of the `poll` for the response, to which it really belongs. */

#include "sockets.h"

HERMITSH(socket_unread)(int fd, const void *bytes, size_t size);
HERMITSH(socket_outcome)(int fd, uint64_t deadline);
HERMITSH(socket_expect)(int fd);

/* The longest that a `send` waits for an outcome, in case the server is waiting for the program's next move. */
#define LONGEST_WAIT (10ULL * BILLION)
#define LONGEST_PEEK (256 << 10)

/* The socket that this thread last polled alone or sent on, until when it would wait, and how long the `send` took. */
static PER_THREAD struct {
    int fd;
    uint64_t deadline, waited;
} last;

bool before_lone_poll(const struct pollfd *polled, uint64_t *deadline) {
    uint64_t waited = last.fd == polled->fd ? last.waited : 0, time = now(CLOCK_MONOTONIC);
    if (*deadline <= time) return true;
    last.fd = polled->fd, last.deadline = polled->events == POLLOUT ? *deadline : 0, last.waited = 0;
    if (polled->events != POLLIN) return true;
    host_socket_expect(polled->fd);
    if (*deadline != NEVER) *deadline -= waited;
    return *deadline > time;
}

static bool blocks(int fd) { return !(sys_fcntl(fd, F_GETFL, 0) & O_NONBLOCK); }

/* Reads or writes, and with `MSG_DONTWAIT` does so as if the socket did not block. */
static long transfer(typeof(sys_read) *how, int fd, const struct iovec *buffers, int count, int flags) {
    bool changes = flags & MSG_DONTWAIT && blocks(fd);
    if (changes) sys_fcntl(fd, F_SETFL, O_NONBLOCK);
    long done = how(fd, buffers, count);
    if (changes) sys_fcntl(fd, F_SETFL, 0);
    return done;
}

static long check(int fd, Socket *socket, int flags) {
    TRY(load_socket(fd, socket));
    if (socket->type != SOCK_STREAM) return refuse("UDP", EPERM);
    if (flags & MSG_OOB) return refuse("urgent data on a socket", EOPNOTSUPP);
    return socket->is_connected ? 0 : -ENOTCONN;
}

/* The relay's failure, if it has one by the deadline. */
static long failure(int fd, uint64_t deadline) {
    long error = WAITING(host_socket_outcome(fd, deadline));
    return error == -EINTR ? 0 : error;
}

long sys_sendmsg(int fd, const struct msghdr *message, int flags) {
    Socket socket;
    long sent = check(fd, &socket, flags);
    if (sent) return sent == -ENOTCONN && socket.family != AF_UNIX ? -EPIPE : sent;
    if (message->msg_controllen) return refuse("sending a descriptor through a socket", EOPNOTSUPP);
    sent = transfer(sys_write, fd, message->msg_iov, message->msg_iovlen, flags);
    if (!socket.is_relayed || sent < 0 && sent != -EPIPE) return sent;

    uint64_t start = now(CLOCK_MONOTONIC), patience = last.fd == fd ? last.deadline : 0;
    if (blocks(fd) && !(flags & MSG_DONTWAIT)) patience = NEVER;
    long error = failure(fd, patience < start + LONGEST_WAIT ? patience : start + LONGEST_WAIT);
    last.fd = fd, last.deadline = 0, last.waited = now(CLOCK_MONOTONIC) - start;
    /* A connection that was made and then broke is news for the reader. */
    return error && error != -ECONNRESET ? error : sent;
}

static long peek(int fd, struct iovec buffer, int flags) {
    if (buffer.iov_len > LONGEST_PEEK) buffer.iov_len = LONGEST_PEEK;
    long count = transfer(sys_read, fd, &buffer, 1, flags);
    return count <= 0 ? count : from_wasi(host_socket_unread(fd, buffer.iov_base, count)) ?: count;
}

static long read_all(int fd, const struct iovec *buffers, int count) {
    long total = 0;
    for (int i = 0; i < count; i++) {
        for (struct iovec rest = buffers[i]; rest.iov_len;) {
            long done = sys_read(fd, &rest, 1);
            if (done <= 0) return total ?: done;
            rest.iov_base += done, rest.iov_len -= done, total += done;
        }
    }
    return total;
}

long sys_recvmsg(int fd, struct msghdr *message, int flags) {
    Socket socket;
    TRY(check(fd, &socket, flags));
    message->msg_namelen = message->msg_controllen = message->msg_flags = 0;
    if (last.fd == fd) last.waited = 0;
    if (!message->msg_iovlen) return 0;
    if (socket.is_relayed && blocks(fd) && !(flags & MSG_DONTWAIT)) host_socket_expect(fd);
    typeof(sys_read) *how = flags & MSG_WAITALL ? read_all : sys_read;
    long count = flags & MSG_PEEK ? peek(fd, *message->msg_iov, flags) : transfer(how, fd, message->msg_iov, message->msg_iovlen, flags);
    return count || !socket.is_relayed ? count : failure(fd, 0);
}
