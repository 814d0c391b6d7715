/* One end of a line between a command and a job on another machine.
 *
 *     srun ──▶ outgoing tunnel ══ TLS ══▶ incoming tunnel ──▶ supervisor
 *
 * Each end is a process of its own, so that it outlives the daemons. It is a fork of the relay: it has the machine's
 * key and the relay's id, and never becomes the user. The outgoing end learns the user from the kernel. The incoming
 * end asks the controller whether that machine may speak for that user, and then has the broker connect as the user,
 * so the supervisor too learns the user from the kernel. Once a tunnel is open it closes its line to the broker. */
#pragma once

#include <sys/types.h>

#include "lib/net/tls.h"

/* A stranger is ended by SIGALRM after this long. */
enum { STRANGER_S = 20 };

/* What a tunnel takes with it from the relay. */
struct tunnel_setup {
    int connection;
    int broker;  /* a tunnel's line */
    int revoked; /* see revoked.h */
    struct tls *tls;
    uint32_t silence_s;
    const char *leader_host;
    bool is_refused; /* the controller will not have this machine */
};

/* For a command of that user's at relay.sock. */
_Noreturn void tunnel_run_outgoing(const struct tunnel_setup *setup, uid_t uid);

/* For a connection from anywhere. If it is refused, the cause is written to the pipe `verdict`. If it is admitted, the
 * pipe is closed, and from just before then SIGALRM is ignored. */
_Noreturn void tunnel_run_incoming(const struct tunnel_setup *setup, int verdict);
