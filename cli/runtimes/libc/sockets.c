/* Sockets. */

#include "kernel.h"

long sys_socket_call(long number, long a, long b, long c, long d, long e, long f) { return refuse("a socket", ENOSYS); }
