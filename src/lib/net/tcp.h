/* Sockets between machines. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

/* These return a descriptor that does not block, or -1. */

/* On every address. Port 0 is any. Sets errno. */
int tcp_listen(uint32_t port);
/* To "HOST:PORT" or "[ADDRESS]:PORT". It may still be connecting, but the name has been looked
 * up, which can take long. Of a name's several addresses, successive values of `turn` take each in turn. */
int tcp_connect(const char *address, unsigned turn, struct error *err);

uint32_t tcp_port(int fd);
/* The address of the far end or of this one, with no port; "" for a local socket. */
const char *tcp_peer_host(struct arena *arena, int fd);
const char *tcp_own_host(struct arena *arena, int fd);
const char *tcp_address(struct arena *arena, const char *host, uint32_t port);
/* Appends the addresses at which other machines might reach this one, the likeliest first. */
void tcp_list_own_hosts(struct arena *arena, struct words *hosts);

/* Has the kernel ask after an idle peer, so that tcp_is_silent() can tell. */
void tcp_keep_asking(int fd, uint32_t silence_s);
/* Whether the peer has ignored this end for that long. One that is only not reading still answers. */
bool tcp_is_silent(int fd, uint32_t silence_s);
