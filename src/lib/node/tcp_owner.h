/* Whose a TCP connection on this machine is. Any user can reach a port on the loopback address, so the kernel is asked.
 * Its answer is the same for a process that a user namespace shows as root. */
#pragma once

#include "lib/base/error.h"

/* False if this kernel cannot be asked about the socket, which must be one that listens. */
bool tcp_owner_check_kernel(int listener, struct error *err);
/* Whether the other end of a connection that has been accepted is this process's user's. */
bool tcp_is_from_own_user(int fd);
/* As socket_accept(), but another user's connection is closed. */
int tcp_accept_own_user(int listener);
