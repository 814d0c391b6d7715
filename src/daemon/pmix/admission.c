#include "daemon/pmix/admission.h"

#include <unistd.h>

#include "lib/node/tcp_owner.h"

/* The library calls this one, since a program's own symbols come before libc's. No error suits all of its releases:
 * each makes some of them stop listening. So for a stranger it is given a connection that is over. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int accept(int listener, __SOCKADDR_ARG address, socklen_t *size)
{
    int fd = accept4(listener, address, size, 0);
    if (fd < 0 || tcp_is_from_own_user(fd))
        return fd;
    close(fd);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    close(ends[1]);
    return ends[0];
}
