#include "lib/wire/socket.h"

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
    snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s", *dir, text_base_name(path));
    return *dir >= 0;
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    SCOPED_FD dir = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    unlink(path);
    if (fd >= 0 &&
        !(make_address(path, &address, &dir) && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
          chmod(path, 0666) == 0 && listen(fd, SOMAXCONN) == 0))
        fd_close(&fd);
    return fd;
}

static int connect_with(const char *path, int flags)
{
    struct sockaddr_un address;
    SCOPED_FD dir = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0 &&
        !(make_address(path, &address, &dir) && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
          fcntl(fd, F_SETFL, O_NONBLOCK) == 0))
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

union one_fd {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool socket_send_fd(int socket, int fd)
{
    union one_fd control = {.room = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

int socket_receive_fd(int socket)
{
    union one_fd control = {.room = {0}};
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    int fd = -1;
    if (received > 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    return fd;
}
