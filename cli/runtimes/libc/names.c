/* Names of hosts. Nothing is looked up: a name gets a made-up address, which `connect` turns back into the name. */

#include "sockets.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>

#include "../network/lookup.h"

HERMITSH(socket_check_host)(const char *host, size_t size);

/* 198.18.0.0/15 is kept for benchmarks, so no real host is there. */
#define FIRST_ADDRESS 0xc6120001
#define MOST_NAMES 4096

/* The names that have addresses, in the order of those. Threads take turns at any point, hence the lock. */
static char *names[MOST_NAMES];
static volatile int names_lock[1];
hidden void __lock(volatile int *), __unlock(volatile int *);

/* Whether the loopback address was last asked for by name, which decides how a notice spells it. */
static bool is_loopback_named;

static const uint8_t *as_v4(const Address *address) {
    if (address->family == AF_INET) return (const uint8_t *)&address->v4.sin_addr;
    return IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr) ? address->v6.sin6_addr.s6_addr + 12 : NULL;
}

/* The unspecified address counts too, as it does when Linux connects. */
bool is_loopback(const Address *address) {
    const uint8_t *v4 = as_v4(address);
    if (v4) return v4[0] == 127 || !memcmp(v4, "\0\0\0", 4);
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) || IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

/* The name that an address was made up for, or null. */
static const char *name_at(const Address *address) {
    const uint8_t *v4 = as_v4(address);
    uint32_t index = v4 ? ((uint32_t)v4[0] << 24 | v4[1] << 16 | v4[2] << 8 | v4[3]) - FIRST_ADDRESS : MOST_NAMES;
    return index < MOST_NAMES ? names[index] : NULL;
}

/* Writes the host as a URL would have it. */
void spell_host(const Address *address, char out[NAME_ROOM]) {
    const uint8_t *v4 = as_v4(address);
    char text[INET6_ADDRSTRLEN];
    if (name_at(address)) strcpy(out, name_at(address));
    else if (!v4) sprintf(out, "[%s]", inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text));
    else if (is_loopback_named && !memcmp(v4, "\x7f\0\0\1", 4)) strcpy(out, "localhost");
    else inet_ntop(AF_INET, v4, out, NAME_ROOM);
}

/* The address of a name, or 0 if there is no room for another. */
static uint32_t make_up(const char *name) {
    __lock(names_lock);
    size_t index = 0;
    while (index < MOST_NAMES && names[index] && strcasecmp(names[index], name)) index++;
    bool has_room = index < MOST_NAMES && (names[index] || (names[index] = strdup(name)));
    __unlock(names_lock);
    return has_room ? FIRST_ADDRESS + index : 0;
}

static bool is_own(const char *name) {
    char own[NAME_ROOM];
    return !strcasecmp(name, "localhost") || !gethostname(own, sizeof own) && !strcasecmp(name, own);
}

/* The address, as one of `family`. */
static struct address of_v4(uint32_t number, int family) {
    struct address address = {family == AF_INET6 ? AF_INET6 : AF_INET};
    if (family == AF_INET6) address.addr[10] = address.addr[11] = 255;
    memcpy(address.addr + (family == AF_INET6 ? 12 : 0), &(uint32_t){htonl(number)}, 4);
    return address;
}

static int find(struct address out[2], const char *name, int family, int flags, bool has_port) {
    if (name && (!*name || strlen(name) >= NAME_ROOM - 1)) return EAI_NONAME;
    int count = name ? __lookup_ipliteral(out, name, family) : 0;
    if (count > 0 && out->family == AF_INET && out->addr[0] == 127) is_loopback_named = false;
    if (count) return count;
    if (name && flags & AI_NUMERICHOST) return EAI_NONAME;
    if (!name || is_own(name)) {
        bool is_any = !name && flags & AI_PASSIVE;
        is_loopback_named = true;
        if (family != AF_INET6) out[count++] = of_v4(is_any ? INADDR_ANY : INADDR_LOOPBACK, AF_INET);
        if (family == AF_INET6 || !family && is_any) out[count++] = (struct address){AF_INET6, .addr[15] = !is_any};
        return count;
    }
    /* With a port, `connect` follows, and can say more exactly what is not granted. */
    if (!has_port && host_socket_check_host(PATH(name))) return EAI_NONAME;
    uint32_t number = make_up(name);
    if (!number) return refuse("looking up so many names", 1), EAI_MEMORY;
    *out = of_v4(number, family);
    return 1;
}

/* What musl's `gethostbyname` calls. */
int __lookup_name(struct address out[static MAXADDRS], char canonical[static 256], const char *name, int family, int flags) {
    snprintf(canonical, 256, "%s", name ?: "");
    return find(out, name, family, flags, false);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **out) {
    const struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
    if (!name && !service) return EAI_NONAME;
    if (wanted.ai_family && wanted.ai_family != AF_INET && wanted.ai_family != AF_INET6) return EAI_FAMILY;
    struct service ports[MAXSERVS];
    struct address hosts[2];
    int port_count = __lookup_serv(ports, service, wanted.ai_protocol, wanted.ai_socktype, wanted.ai_flags);
    int host_count = port_count < 0 ? port_count : find(hosts, name, wanted.ai_family, wanted.ai_flags, ports->port);
    if (host_count < 0) return host_count;

    struct {
        struct addrinfo info;
        Address address;
        char name[NAME_ROOM];
    } *found = calloc(host_count * port_count, sizeof *found);
    if (!found) return EAI_MEMORY;
    for (int i = 0; i < host_count * port_count; i++) {
        const struct address *host = hosts + i / port_count;
        const struct service *port = ports + i % port_count;
        Address *address = &found[i].address;
        bool is_v4 = host->family == AF_INET;
        address->family = host->family, address->v4.sin_port = htons(port->port);
        memcpy(is_v4 ? (void *)&address->v4.sin_addr : &address->v6.sin6_addr, host->addr, is_v4 ? 4 : 16);
        found[i].info = (struct addrinfo){
            .ai_family = host->family,
            .ai_socktype = port->socktype,
            .ai_protocol = port->proto,
            .ai_addrlen = is_v4 ? sizeof address->v4 : sizeof address->v6,
            .ai_addr = (struct sockaddr *)address,
            .ai_canonname = !i && name && wanted.ai_flags & AI_CANONNAME ? strcpy(found[i].name, name) : NULL,
        };
        if (i) found[i - 1].info.ai_next = &found[i].info;
    }
    *out = &found->info;
    return 0;
}

void freeaddrinfo(struct addrinfo *found) { free(found); }

int getnameinfo(const struct sockaddr *given, socklen_t size, char *host, socklen_t host_room, char *service, socklen_t service_room, int flags) {
    bool is_v4 = given->sa_family == AF_INET;
    Address address = {.size = is_v4 ? sizeof address.v4 : sizeof address.v6};
    if (!is_v4 && given->sa_family != AF_INET6 || size < address.size) return EAI_FAMILY;
    memcpy(&address, given, address.size);
    if (host && host_room) {
        char number[INET6_ADDRSTRLEN];
        inet_ntop(address.family, is_v4 ? (void *)&address.v4.sin_addr : &address.v6.sin6_addr, number, sizeof number);
        bool is_localhost = !strcmp(number, "127.0.0.1") || !strcmp(number, "::1");
        const char *name = flags & NI_NUMERICHOST ? NULL : is_localhost ? "localhost" : name_at(&address);
        if (!name && flags & NI_NAMEREQD) return EAI_NONAME;
        if (strlcpy(host, name ?: number, host_room) >= host_room) return EAI_OVERFLOW;
    }
    if (!service || !service_room) return 0;
    return snprintf(service, service_room, "%d", ntohs(address.v4.sin_port)) < service_room ? 0 : EAI_OVERFLOW;
}
