#include "lib/net/tcp.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "lib/wire/socket.h"

enum { MAX_OWN_HOSTS = 4 };

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

static int open_socket(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int tcp_listen(uint32_t port)
{
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
    struct sockaddr_in old = {.sin_family = AF_INET, .sin_port = both.sin6_port};
    int fd = open_socket(AF_INET6);
    bool has_both = fd >= 0 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
    if (!has_both) {
        fd_close(&fd);
        fd = open_socket(AF_INET);
    }
    if (fd >= 0 && !(set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) &&
                     bind(fd, has_both ? (struct sockaddr *)&both : (struct sockaddr *)&old,
                          has_both ? sizeof(both) : sizeof(old)) == 0 &&
                     listen(fd, SOMAXCONN) == 0))
        fd_close(&fd);
    return fd;
}

int tcp_accept(int listener)
{
    int fd = socket_accept(listener);
    if (fd >= 0)
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    return fd;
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

int tcp_connect(const char *address, unsigned turn, struct error *err)
{
    SCOPED(arena, arena);
    struct addrinfo *found = NULL;
    const char *colon = strrchr(address, ':');
    bool is_path = *address == '/', bracketed = *address == '[' && colon && colon[-1] == ']';
    int fd = -1, problem = is_path || colon ? 0 : EAI_SERVICE;
    if (!is_path && colon)
        problem =
            getaddrinfo(arena_copy(&arena, address + bracketed, (size_t)(colon - address) - 2 * (size_t)bracketed),
                        colon + 1, &(struct addrinfo){AI_NUMERICSERV, .ai_socktype = SOCK_STREAM}, &found);
    if (!problem)
        fd = found ? connect_to_one(found, turn) : socket_connect_at_once(address);
    if (fd < 0)
        error_set(err, "%s", problem ? gai_strerror(problem) : strerror(errno));
    if (found)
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

const char *tcp_host(struct arena *arena, int fd, bool far)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    int result =
        far ? getpeername(fd, (struct sockaddr *)&address, &size) : getsockname(fd, (struct sockaddr *)&address, &size);
    return result == 0 ? name_address(arena, (struct sockaddr *)&address) : "";
}

const char *tcp_address(struct arena *arena, const char *host, uint32_t port)
{
    return arena_printf(arena, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static bool is_reachable(const struct ifaddrs *entry, int family)
{
    if (!entry->ifa_addr || entry->ifa_addr->sa_family != family || !(entry->ifa_flags & IFF_UP) ||
        entry->ifa_flags & IFF_LOOPBACK || text_after(entry->ifa_name, "docker") ||
        text_after(entry->ifa_name, "virbr"))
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
