/* Unix sockets, on which the kernel says who is calling. */
#pragma once

#include <sys/socket.h>

#include "lib/base/arena.h"

/* These return a descriptor that does not block, or -1 with errno set. A path may be of any length. */
int socket_listen(const char *path); /* replaces an old socket; anyone may connect */
int socket_connect(const char *path);
int socket_connect_at_once(const char *path); /* fails if too many are waiting there */
int socket_accept(int listener);

/* Who is at the other end, according to the kernel. */
bool socket_peer(int fd, struct ucred *peer);
/* See uid_is_trusted(). */
bool socket_peer_is_trusted(int fd);

/* Pass one descriptor over a SOCK_SEQPACKET socket. */
bool socket_send_fd(int socket, int fd);
int socket_receive_fd(int socket);
