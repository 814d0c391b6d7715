#include "lib/wire/socket.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/statedir/service_account.h"

/* A socket's address holds about 100 bytes, so a longer path goes through a descriptor for its directory. */
static bool make_address(const char *path, struct sockaddr_un *address, int *dir)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) < sizeof(address->sun_path)) {
        memcpy(address->sun_path, path, strlen(path));
        return true;
    }
    SCOPED(arena, arena);
    *dir = open(path_parent(&arena, path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s", path_of_fd(&arena, *dir), text_base_name(path));
    return *dir >= 0;
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    SCOPED_FD dir = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    unlink(path);
    bool is_bound = make_address(path, &address, &dir) && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    if (!is_bound || chmod(path, 0666) != 0 || listen(fd, SOMAXCONN) != 0)
        fd_close(&fd);
    return fd;
}

static int connect_with(const char *path, int flags)
{
    struct sockaddr_un address;
    SCOPED_FD dir = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -1;
    bool is_connected =
        make_address(path, &address, &dir) && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    if (!is_connected || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        fd_close(&fd);
    return fd;
}

int socket_connect(const char *path)
{
    return connect_with(path, 0);
}

int socket_connect_at_once(const char *path)
{
    return connect_with(path, SOCK_NONBLOCK);
}

int socket_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool socket_peer(int fd, struct ucred *peer)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0;
}

bool socket_peer_is_trusted(int fd)
{
    struct ucred peer;
    return socket_peer(fd, &peer) && uid_is_trusted(peer.uid);
}

union attached_fds {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MAX_PACKET_FDS * sizeof(int))];
};

static bool send_packet(int socket, const void *data, size_t size, const int *fds, size_t count, int flags)
{
    assert(count <= MAX_PACKET_FDS);
    union attached_fds control = {.bytes = {0}};
    struct iovec part = {.iov_base = (void *)data, .iov_len = size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (count > 0) {
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL | flags) >= 0;
}

bool socket_send_packet(int socket, const void *data, size_t size, const int *fds, size_t count)
{
    return send_packet(socket, data, size, fds, count, MSG_DONTWAIT);
}

ssize_t socket_receive_packet(int socket, void *data, size_t capacity, int *fds, size_t count)
{
    assert(count <= MAX_PACKET_FDS);
    union attached_fds control = {.bytes = {0}};
    struct iovec part = {.iov_base = data, .iov_len = capacity};
    /* The kernel closes the descriptors for which this leaves no room. */
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(count * sizeof(int))};
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC);
    if (size < 0)
        return -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(header), MIN(header->cmsg_len - CMSG_LEN(0), count * sizeof(int)));
    if (message.msg_flags & MSG_CTRUNC) {
        for (size_t i = 0; i < count; i++)
            fd_close(&fds[i]);
        errno = EMFILE;
        return -1;
    }
    return size;
}

bool socket_send_fd(int socket, int fd)
{
    return send_packet(socket, "", 1, &fd, 1, 0);
}

int socket_receive_fd(int socket)
{
    int fd;
    socket_receive_packet(socket, &(char){0}, 1, &fd, 1);
    return fd;
}
