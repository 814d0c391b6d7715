#include "lib/node/tcp_owner.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "lib/wire/socket.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void copy_address(const union address *address, uint32_t host[4], uint16_t *port)
{
    if (address->any.sa_family == AF_INET6) {
        memcpy(host, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
        *port = address->v6.sin6_port;
    } else {
        host[0] = address->v4.sin_addr.s_addr;
        *port = address->v4.sin_port;
    }
}

/* What the kernel knows of the TCP socket at `own` that is joined to `other`: see sock_diag(7). False with errno set.
 */
static bool describe_socket(const union address *own, const union address *other, struct inet_diag_msg *facts)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        .header = {.nlmsg_len = sizeof(question), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = (uint8_t)own->any.sa_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .idiag_states = UINT32_MAX,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    copy_address(own, question.body.id.idiag_src, &question.body.id.idiag_sport);
    copy_address(other, question.body.id.idiag_dst, &question.body.id.idiag_dport);
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg facts;
            struct nlmsgerr refusal;
        };
    } answer = {0};
    SCOPED_FD fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0 || send(fd, &question, sizeof(question), 0) < 0 || recv(fd, &answer, sizeof(answer), 0) < 0)
        return false;
    if (answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
        errno = -answer.refusal.error;
        return false;
    }
    *facts = answer.facts;
    return true;
}

static bool find_address(int fd, union address *address)
{
    if (getsockname(fd, &address->any, &(socklen_t){sizeof(*address)}) != 0)
        return false;
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

bool tcp_owner_check_kernel(int listener, struct error *err)
{
    union address address = {.v6 = {0}}, nobody = {.v6 = {0}};
    struct inet_diag_msg facts;
    if (find_address(listener, &address) && describe_socket(&address, &nobody, &facts))
        return true;
    return FAIL(err, "the kernel does not say who owns a socket (%s); it needs the module tcp_diag", strerror(errno));
}

/* A socket that has been closed has no inode, and shows as root's whoever had it. */
bool tcp_is_from_own_user(int fd)
{
    union address here = {.v6 = {0}}, caller = {.v6 = {0}};
    struct inet_diag_msg facts;
    if (!find_address(fd, &here) || getpeername(fd, &caller.any, &(socklen_t){sizeof(caller)}) != 0 ||
        !describe_socket(&caller, &here, &facts))
        return false;
    return facts.idiag_state == TCP_ESTABLISHED && facts.idiag_inode && facts.idiag_uid == geteuid();
}

int tcp_accept_own_user(int listener)
{
    int fd = socket_accept(listener);
    if (fd >= 0 && !tcp_is_from_own_user(fd))
        fd_close(&fd);
    return fd;
}
