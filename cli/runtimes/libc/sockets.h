/* What `sockets.c`, `messages.c` and `names.c` share. */

#pragma once

#include "kernel.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The room for a host's name. */
#define NAME_ROOM 256

typedef struct {
    union {
        sa_family_t family;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
} Address;

/* What is known of a socket. hermitsh keeps it as the socket's label, so that copies and children see it too. */
typedef struct {
    uint8_t family, type;
    bool is_bound, is_listening, is_connected, is_relayed;
    Address own, peer;
    struct {
        uint16_t level, name;
        int value;
    } options[12];
} Socket;

/* sockets.c */
long load_socket(int fd, Socket *out);
void give_address(const Address *address, void *out, socklen_t *size);

/* messages.c */
long sys_sendmsg(int fd, const struct msghdr *message, int flags);
long sys_recvmsg(int fd, struct msghdr *message, int flags);

/* names.c */
bool is_loopback(const Address *address);
void spell_host(const Address *address, char out[NAME_ROOM]);
