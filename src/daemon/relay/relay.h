/* The relay: a machine's one holder of its key. It carries the machine's callers to the leading controller on one
 * connection, and forks a tunnel for each line between a command and a job on another machine. */
#pragma once

#include "lib/base/map.h"
#include "lib/base/vec.h"
#include "lib/net/link.h"
#include "lib/net/tls.h"

struct relay;

/* A try at one of the controllers' addresses. */
struct attempt {
    struct relay *relay;
    struct link *link;
    char *address;
    int64_t began_ms;
};

struct user {
    uint32_t uid;
    size_t waiting;
    VEC(struct stream *) streams;
    size_t unread;          /* bytes of answers; never too few */
    size_t unsent;          /* bytes of requests that wait in the trunk; never too few */
    struct numbers tunnels; /* their processes, some of which may have ended */
    int64_t counted_ms;
};

/* A caller that waits for a controller to be found. */
struct waiter {
    int fd;
    struct user *user;
    int64_t until_ms;
};

struct relay {
    const char *state;
    Membership *membership;
    struct tls *tls;
    Terms *terms; /* the latest; empty at first */
    uv_loop_t loop;

    struct attempt *trunk; /* the one that has been admitted; or NULL */
    char *leader_host;     /* where it led to; "" for this machine */
    unsigned quiet_pings;
    uv_timer_t tick;
    VEC(struct attempt *) attempts;
    unsigned turn, rounds;
    struct error trouble; /* why there is no trunk */
    bool is_refused;      /* by the controller itself */

    struct map users;
    VEC(struct waiter) waiters;
    struct map streams;
    uint32_t last_stream;

    uv_poll_t callers, dialers, tunnels; /* on controller.sock, relay.sock and the port */
    uint32_t port;                       /* 0 until it listens */
    int64_t *strangers;                  /* shared with the tunnels: until when each slot is taken */
};

/* ---- main.c ---- */

/* Does nothing if it listens already. */
void relay_listen(struct relay *relay, uint32_t port);

/* ---- trunk.c ---- */

void trunk_start(struct relay *relay);
/* Looks for a controller now, if there is none. */
void trunk_hurry(struct relay *relay);
void trunk_done(struct relay *relay);

/* ---- users.c ---- */

/* NULL if the caller is one too many. It has then been told so, and the descriptor is closed. */
struct user *user_admit(struct relay *relay, int fd);
bool user_is_limited(const struct user *user);
void users_done(struct relay *relay);

/* ---- streams.c ---- */

void streams_take_caller(struct relay *relay, struct user *user, int fd);
void streams_take_carried(struct relay *relay, const Carried *carried);
/* Opens those that wait, or turns away those that have waited enough. */
void streams_advance(struct relay *relay);
void streams_close_all(struct relay *relay);

/* ---- tunnel.c: each forks, and closes the descriptor ---- */

void tunnel_start_out(struct relay *relay, struct user *user, int fd);
void tunnel_start_in(struct relay *relay, int fd);
int64_t *tunnel_make_slots(void);

/* ---- revoked.c ---- */

void revoked_write(const char *state, ProtobufCBinaryData keys);
/* Appends nothing if there are none. */
void revoked_read(const char *state, struct buf *keys);
bool revoked_has_peer(const char *state, const struct channel *far);

/* ---- pump.c: each returns when an end has closed and all has been passed on, or when the guard ends it ---- */

/* Ends a tunnel whose other machine has fallen silent or has been revoked. */
struct guard {
    const char *state;
    uint32_t silence_s; /* 0 for no limit */
    int64_t looked_ms;
};

void pump_bytes(struct channel *near, struct channel *far, struct guard *guard);
void pump_fan(const Dial *dial, struct channel *far, struct guard *guard);
/* Sends what is left, and waits until the other side has had it. */
void pump_finish(struct channel *far, struct guard *guard);
