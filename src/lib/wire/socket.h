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

/* ---- For SOCK_SEQPACKET sockets. All are safe in a signal handler. ---- */

enum { MAX_PACKET_FDS = 2 };

/* One packet, with descriptors. It never waits: errno is EAGAIN if the socket is full. */
bool socket_send_packet(int socket, const void *data, size_t size, const int *fds, size_t count);
/* The packet's whole size, even if that is over `capacity`; or -1. Each of `fds` is set, to -1 if too few came. It
 * fails with EMFILE, and keeps none, if more came or the process has no room for them. */
ssize_t socket_receive_packet(int socket, void *data, size_t capacity, int *fds, size_t count);
/* One descriptor by itself. These wait if the socket blocks. */
bool socket_send_fd(int socket, int fd);
int socket_receive_fd(int socket);
