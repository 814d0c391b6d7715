/* Asking berth-broker for the few things that a process which has given up root still needs of it.
 *
 * The broker is a small program that stays as whoever started the daemon. It holds no key and no network connection,
 * and it takes only fixed-size requests (broker_protocol.h). A line to it is a descriptor, and allows only the calls of
 * one role: a controller's, a relay's or a tunnel's. The broker ends when all its lines have been closed.
 *
 * Each call waits for its answer. On failure it returns -1 or false with errno set, which is EPIPE if the broker has
 * gone and EPERM if the line does not allow the call. A socket that is returned does not block. */
#pragma once

#include <sys/types.h>

#include "lib/base/buf.h"
#include "lib/privsep/broker_protocol.h"

/* Returns the first line. `role` is BROKER_FOR_CONTROLLER or BROKER_FOR_RELAY. The line becomes readable only when the
 * broker has gone. */
int broker_start(const char *state, const char *role);

/* ---- A controller's line, or a relay's ---- */

/* From now on, the broker opens the log after it has been rotated. */
void broker_serve_log(int line);
/* As tcp_listen(), for a port below 1024. */
int broker_listen(int line, uint32_t port);

/* ---- A controller's line ---- */

/* As hooks_start(). */
int broker_start_hooks(int line, pid_t *pid);
/* Kills the process group of one that this broker has started. */
void broker_kill_hooks(int line, pid_t pid);

/* ---- A relay's line ---- */

/* For reading. The error is ESTALE if the whole state directory has been deleted. */
int broker_open_membership(int line);
/* Empty content removes a file of hooks. */
bool broker_replace_file(int line, enum broker_file file, const void *content, size_t size);
/* Whether a controller runs on this machine. */
bool broker_finds_controller(int line);
/* To the socket on which a controller of this machine takes relays. */
int broker_connect_uplink(int line, const char *path);
void broker_remove_sockets(int line, bool controller_socket_too);
/* Returns the line that the relay's tunnels share. There is only one. */
int broker_open_tunnel_line(int line);

/* ---- A tunnel's line ---- */

/* To this machine's controller.sock, as the cluster's owner. */
int broker_connect_controller(int line);
/* These two connect as the user, so that the kernel names that user to the other end. The first is to relay.sock. */
int broker_connect_relay(int line, uid_t uid);
int broker_connect_job(int line, uid_t uid, const char *node, uint32_t job_id, uint32_t attempt);
