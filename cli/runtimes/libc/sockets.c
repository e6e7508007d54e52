/* Making, naming and connecting sockets.
 *
 * A listener exists only inside the call. Connecting to anything else starts a relay, which understands only HTTP. */

#include "sockets.h"

#include <stdio.h>

#include "syscall.h"

HERMITSH(socket_open)(int is_pair, int fds[2]);
HERMITSH(socket_label)(int fd, Socket *out, size_t size);
HERMITSH(socket_set_label)(int fd, const Socket *label, size_t size);
HERMITSH(socket_bind)(int fd, const char *name, size_t size);
HERMITSH(socket_listen)(int fd);
HERMITSH(socket_accept)(int fd, int *out);
HERMITSH(socket_connect)(int fd, const char *name, size_t size, const Socket *label, size_t label_size);
HERMITSH(socket_relay)(int fd, const char *host, size_t size, int port);
HERMITSH(socket_shut_down)(int fd, int how);

enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 28232, BUFFER_SIZE = 256 << 10 };

/* The name by which hermitsh knows a bound socket. */
typedef struct {
    char text[128];
    size_t size;
} Name;

long load_socket(int fd, Socket *out) { return from_wasi(host_socket_label(fd, out, sizeof *out)); }

static long save(int fd, const Socket *socket) { return from_wasi(host_socket_set_label(fd, socket, sizeof *socket)); }

static Address unnamed(int family) {
    size_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    return (Address){.family = family, .size = family == AF_UNIX ? sizeof(sa_family_t) : size};
}

/* Both families keep the port in the same place. */
static Address loopback(int family, in_port_t port) {
    Address address = unnamed(family);
    address.v4.sin_port = port;
    if (family == AF_INET) address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else address.v6.sin6_addr = in6addr_loopback;
    return address;
}

static in_port_t next_port(void) {
    static unsigned taken;
    return htons(FIRST_FREE_PORT + (identity().pid * 997 + taken++) % FREE_PORTS);
}

static long take_address(const Socket *socket, const void *given, socklen_t size, Address *out) {
    *out = unnamed(socket->family);
    if (size < out->size || size > sizeof(struct sockaddr_storage)) return -EINVAL;
    if (socket->family == AF_UNIX) out->size = size < sizeof out->local ? size : sizeof out->local;
    memcpy(out, given, out->size);
    return out->family == socket->family ? 0 : -EAFNOSUPPORT;
}

void give_address(const Address *address, void *out, socklen_t *size) {
    if (!out) return;
    memcpy(out, address, *size < address->size ? *size : address->size);
    *size = address->size;
}

static bool is_path(const Address *address) { return address->family == AF_UNIX && address->local.sun_path[0]; }

static long name_of(const Address *address, Name *out) {
    if (is_path(address)) {
        struct statx file;
        TRY(sys_statx(AT_FDCWD, address->local.sun_path, 0, &file));
        out->size = sprintf(out->text, "file %x %x %llx", file.stx_dev_major, file.stx_dev_minor, file.stx_ino);
    } else if (address->family == AF_UNIX) {
        memcpy(out->text, address, out->size = address->size);
    } else {
        out->size = sprintf(out->text, "tcp%d %d", address->family == AF_INET ? 4 : 6, ntohs(address->v4.sin_port));
    }
    return 0;
}

/* A datagram socket can be made and connected, as programs do to learn their own address, but can carry nothing. */
static long open_sockets(int family, int type, bool is_pair, int fds[2]) {
    int kind = type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (kind == SOCK_RAW) return refuse("a raw socket", EPERM);
    if (family != AF_UNIX && family != AF_INET && family != AF_INET6) return refuse("this kind of socket", EAFNOSUPPORT);
    if (kind != SOCK_STREAM && (kind != SOCK_DGRAM || is_pair)) return refuse("a socket for packets", ESOCKTNOSUPPORT);
    if (is_pair && family != AF_UNIX) return -EOPNOTSUPP;
    TRY(from_wasi(host_socket_open(is_pair, fds)));
    Socket socket = {family, kind, .is_connected = is_pair, .own = unnamed(family), .peer = unnamed(family)};
    for (int i = 0; i <= is_pair; i++) save(adopt_fd(fds[i], type), &socket);
    return 0;
}

static long claim(int fd, const Address *address) {
    Name name;
    return name_of(address, &name) ?: from_wasi(host_socket_bind(fd, name.text, name.size));
}

static long bind_to(int fd, Socket *socket, Address address) {
    if (socket->type != SOCK_STREAM) return refuse("UDP", EPERM);
    if (socket->is_bound || socket->is_connected) return -EINVAL;
    if (address.family != AF_UNIX && !is_loopback(&address)) return -EADDRNOTAVAIL;
    if (address.size == sizeof(sa_family_t)) address.size += 1 + sprintf(address.local.sun_path + 1, "%05x", next_port());
    /* The filesystem has no sockets, so a FIFO holds the name. */
    long error = is_path(&address) ? sys_make(AT_FDCWD, address.local.sun_path, S_IFIFO | 0777) : 0;
    if (error) return error == -EEXIST ? -EADDRINUSE : error;
    int tries = address.family != AF_UNIX && !address.v4.sin_port ? FREE_PORTS : 0;
    do {
        if (tries) address.v4.sin_port = next_port();
        error = claim(fd, &address);
    } while (error == -EADDRINUSE && --tries > 0);
    socket->own = address, socket->is_bound = true;
    return error ?: save(fd, socket);
}

static long listen_on(int fd, Socket *socket) {
    if (socket->type != SOCK_STREAM) return -EOPNOTSUPP;
    if (!socket->is_bound) TRY(socket->family == AF_UNIX ? -EINVAL : bind_to(fd, socket, unnamed(socket->family)));
    socket->is_listening = true;
    return from_wasi(host_socket_listen(fd)) ?: save(fd, socket);
}

static long accept_from(int fd, Socket *socket, void *peer, socklen_t *size, int flags) {
    if (!socket->is_listening) return -EINVAL;
    long count = sys_read(fd, &(struct iovec){&(char){0}, 1}, 1);
    if (count <= 0) return count ?: -EINVAL;
    TRY(from_wasi(host_socket_accept(fd, &fd)) ?: load_socket(fd, socket));
    give_address(&socket->peer, peer, size);
    return adopt_fd(fd, flags);
}

/* Connects to a listener of this call, which sees the client at `from`. Gives `-ENOENT` if there is none. */
static long join_listener(int fd, Address from, Address to) {
    Name name;
    Socket accepted = {to.family, SOCK_STREAM, .is_connected = true, .own = to, .peer = from};
    TRY(name_of(&to, &name));
    return from_wasi(host_socket_connect(fd, name.text, name.size, &accepted, sizeof accepted));
}

/* The loopback address of IPv4, as a socket of IPv6 sees it. */
static Address mapped(in_port_t port) {
    Address address = loopback(AF_INET6, port);
    memcpy(address.v6.sin6_addr.s6_addr + 10, (uint8_t[]){255, 255, 127, 0, 0, 1}, 6);
    return address;
}

static long connect_stream(int fd, Socket *socket) {
    const Address *to = &socket->peer;
    if (to->family == AF_UNIX) {
        TRY(name_of(to, &(Name){0}));
        long error = join_listener(fd, socket->own, *to);
        return error == -ENOENT ? -ECONNREFUSED : error;
    }
    in_port_t from = socket->own.v4.sin_port, port = to->v4.sin_port;
    long error = is_loopback(to) ? join_listener(fd, socket->own, loopback(to->family, port)) : -ENOENT;
    if (error == -ENOENT && is_loopback(to) && to->family == AF_INET) error = join_listener(fd, mapped(from), mapped(port));
    if (error != -ENOENT) return error;
    char host[NAME_ROOM];
    spell_host(to, host);
    socket->is_relayed = true;
    return from_wasi(host_socket_relay(fd, PATH(host), ntohs(port)));
}

static long connect_to(int fd, Socket *socket, Address address) {
    if (socket->type == SOCK_STREAM && (socket->is_connected || socket->is_listening)) return -EISCONN;
    if (socket->family != AF_UNIX) socket->own = loopback(socket->family, socket->own.v4.sin_port ?: next_port());
    socket->peer = address, socket->is_connected = true;
    return (socket->type == SOCK_STREAM ? connect_stream(fd, socket) : 0) ?: save(fd, socket);
}

/* Where an option is kept, or would be. Options only tune a real connection, so they are kept and have no effect. */
static int *option(Socket *socket, int level, int name) {
    for (typeof(*socket->options) *kept = socket->options; kept < (&socket->options)[1]; kept++) {
        if (!kept->name) {
            bool is_size = level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF);
            kept->level = level, kept->name = name, kept->value = is_size ? BUFFER_SIZE : 0;
        }
        if (kept->level == level && kept->name == name) return &kept->value;
    }
    return NULL;
}

static long set_option(int fd, Socket *socket, int level, int name, const void *value, socklen_t size) {
    /* The first two are the numbers that Python has, of the time before 64-bit times. */
    bool is_timeout = name == 20 || name == 21 || name == SO_RCVTIMEO || name == SO_SNDTIMEO;
    if (level == SOL_SOCKET && is_timeout) return refuse("a timeout as a socket's option", EINVAL);
    int *kept = option(socket, level, name);
    if (!kept || size < sizeof *kept) return kept ? -EINVAL : -ENOBUFS;
    memcpy(kept, value, sizeof *kept);
    return save(fd, socket);
}

static long get_option(Socket *socket, int level, int name, void *out, socklen_t *size) {
    int *kept = option(socket, level, name), value = kept ? *kept : 0;
    switch (level == SOL_SOCKET ? name : 0) {
    case SO_TYPE: value = socket->type; break;
    case SO_DOMAIN: value = socket->family; break;
    case SO_ACCEPTCONN: value = socket->is_listening; break;
    case SO_PROTOCOL: value = socket->family == AF_UNIX ? 0 : socket->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP; break;
    case SO_PEERCRED: return refuse("SO_PEERCRED", ENOPROTOOPT);
    }
    memcpy(out, &value, *size = *size < sizeof value ? *size : sizeof value);
    return 0;
}

/* Arguments arrive as integers, whatever they are. */
#pragma clang diagnostic ignored "-Wint-conversion"

long sys_socket_call(long number, long a, long b, long c, long d, long e, long f) {
    int fds[2];
    struct msghdr one = {.msg_name = e, .msg_iov = &(struct iovec){b, c}, .msg_iovlen = 1};
    switch (number) {
    case SYS_socket: return open_sockets(a, b, false, fds) ?: fds[0];
    case SYS_socketpair: return open_sockets(a, b, true, d);
    case SYS_sendmsg: return sys_sendmsg(a, b, c);
    case SYS_recvmsg: return sys_recvmsg(a, b, c);
    case SYS_sendto: return sys_sendmsg(a, &one, d);
    case SYS_recvfrom: return e ? *(socklen_t *)f = 0 : 0, sys_recvmsg(a, &one, d);
    }
    Socket socket;
    Address address;
    TRY(load_socket(a, &socket));
    switch (number) {
    case SYS_bind: return take_address(&socket, b, c, &address) ?: bind_to(a, &socket, address);
    case SYS_connect: return take_address(&socket, b, c, &address) ?: connect_to(a, &socket, address);
    case SYS_listen: return listen_on(a, &socket);
    case SYS_accept: return accept_from(a, &socket, b, c, 0);
    case SYS_accept4: return accept_from(a, &socket, b, c, d);
    case SYS_setsockopt: return set_option(a, &socket, b, c, d, e);
    case SYS_getsockopt: return get_option(&socket, b, c, d, e);
    case SYS_getsockname: return give_address(&socket.own, b, c), 0;
    case SYS_getpeername: return socket.is_connected ? give_address(&socket.peer, b, c), 0 : -ENOTCONN;
    case SYS_shutdown: return socket.is_connected || socket.is_listening ? from_wasi(host_socket_shut_down(a, b)) : -ENOTCONN;
    }
    return -ENOSYS;
}
