#include "lib/net/tcp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum { MAX_OWN_HOSTS = 4 };

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int open_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The connections that are accepted inherit TCP_NODELAY. */
static int listen_at(int fd, const void *address, socklen_t size)
{
    if (fd < 0)
        return -1;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    if (!set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) || bind(fd, address, size) != 0 || listen(fd, SOMAXCONN) != 0)
        fd_close(&fd);
    return fd;
}

int tcp_listen(uint32_t port)
{
    int fd = open_socket(AF_INET6);
    if (fd >= 0 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false)) {
        struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
        return listen_at(fd, &both, sizeof(both));
    }
    fd_close(&fd);
    struct sockaddr_in only_ipv4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return listen_at(open_socket(AF_INET), &only_ipv4, sizeof(only_ipv4));
}

static int connect_to_one(const struct addrinfo *all, unsigned turn)
{
    unsigned count = 1;
    for (const struct addrinfo *one = all->ai_next; one; one = one->ai_next)
        count++;
    for (turn %= count; turn && all->ai_next; turn--)
        all = all->ai_next;
    int fd = open_socket(all->ai_family);
    if (fd >= 0 && connect(fd, all->ai_addr, all->ai_addrlen) != 0 && errno != EINPROGRESS)
        fd_close(&fd);
    if (fd >= 0)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    return fd;
}

/* Returns as getaddrinfo() does. */
static int look_up(const char *address, struct addrinfo **found)
{
    SCOPED(arena, arena);
    const char *colon = strrchr(address, ':');
    if (!colon)
        return EAI_SERVICE;
    const char *host = address, *host_end = colon;
    if (*host == '[' && host_end[-1] == ']') {
        host++;
        host_end--;
    }
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    return getaddrinfo(arena_copy(&arena, host, (size_t)(host_end - host)), colon + 1, &hints, found);
}

int tcp_connect(const char *address, unsigned turn, struct error *err)
{
    struct addrinfo *found;
    int problem = look_up(address, &found);
    if (problem) {
        error_set(err, "%s", gai_strerror(problem));
        return -1;
    }
    int fd = connect_to_one(found, turn);
    if (fd < 0)
        error_set(err, "%s", strerror(errno));
    freeaddrinfo(found);
    return fd;
}

uint32_t tcp_port(int fd)
{
    struct sockaddr_in6 address = {0}; /* both families keep the port in one place */
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin6_port);
}

static const char *name_address(struct arena *arena, const struct sockaddr *address)
{
    char text[NI_MAXHOST];
    socklen_t size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    if (address->sa_family == AF_UNIX || getnameinfo(address, size, text, sizeof(text), NULL, 0, NI_NUMERICHOST) != 0)
        return "";
    return arena_strdup(arena, strchr(text, '.') ? text_or(text_after(text, "::ffff:"), text) : text);
}

const char *tcp_peer_host(struct arena *arena, int fd)
{
    struct sockaddr_storage address = {0};
    if (getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) != 0)
        return "";
    return name_address(arena, (struct sockaddr *)&address);
}

const char *tcp_own_host(struct arena *arena, int fd)
{
    struct sockaddr_storage address = {0};
    if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) != 0)
        return "";
    return name_address(arena, (struct sockaddr *)&address);
}

const char *tcp_address(struct arena *arena, const char *host, uint32_t port)
{
    return arena_printf(arena, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static bool is_reachable(const struct ifaddrs *entry, int family)
{
    if (!entry->ifa_addr || entry->ifa_addr->sa_family != family)
        return false;
    if (!(entry->ifa_flags & IFF_UP) || entry->ifa_flags & IFF_LOOPBACK)
        return false;
    /* Bridges for containers and virtual machines have the same address on every machine. */
    if (text_after(entry->ifa_name, "docker") || text_after(entry->ifa_name, "virbr"))
        return false;
    return family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&((struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr);
}

void tcp_list_own_hosts(struct arena *arena, struct words *hosts)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct ifaddrs *all = NULL;
    size_t found = 0;
    getifaddrs(&all);
    for (size_t i = 0; i < COUNT(families) && !found; i++) {
        for (const struct ifaddrs *entry = all; entry && found < MAX_OWN_HOSTS; entry = entry->ifa_next) {
            if (!is_reachable(entry, families[i]))
                continue;
            VEC_PUSH(hosts, name_address(arena, entry->ifa_addr));
            found++;
        }
    }
    if (!found)
        VEC_PUSH(hosts, "127.0.0.1");
    if (all)
        freeifaddrs(all);
}

void tcp_keep_asking(int fd, uint32_t silence_s)
{
    enum { MAX_PROBES = 127, LONGEST_PERIOD_S = 3600 };
    int period_s = (int)MAX(1, MIN(silence_s / 8, LONGEST_PERIOD_S));
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, period_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, period_s);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, MAX_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, true);
}

/* TCP_USER_TIMEOUT would also end a connection whose reader has paused. */
bool tcp_is_silent(int fd, uint32_t silence_s)
{
    struct tcp_info info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
           info.tcpi_probes + info.tcpi_retransmits > 1 &&
           MIN(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) / 1000 >= silence_s;
}
