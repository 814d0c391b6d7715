/* What the controller's logic runs on. */
#pragma once

#include "controller/controller.h"
#include "controller/directory.h"
#include "controller/server.h"
#include "net/helpers.h"
#include "net/link.h"

/* A socket that takes callers. Zeroed means shut. */
struct door {
    struct server *server;
    void (*take)(struct server *server, int fd);
    uv_poll_t *poll;
    int fd;
};

/* The relays' side of the server. */
struct gate {
    struct tls *tls;
    VEC(struct relay *) relays;
    size_t strangers; /* among those */
    uv_timer_t sweep;
};

struct connection {
    struct server *server;
    struct link *link;   /* NULL for one that a relay carries */
    struct peer *peer;   /* NULL for a relay that has yet to say anything */
    struct relay *relay; /* that it is, or that carries it; or NULL */
    uint32_t stream;
    struct channel inbox; /* of one that is carried */
    size_t index;
    Message *query; /* waiting for its turn */
    struct helper_call *vetting;
};

struct history_read {
    uv_work_t work;
    bool busy;
    struct connection *connection; /* NULL if it has gone */
    Message *query;
    char *cluster;
    struct buf frames;
};

struct server {
    struct server_options options;
    struct controller_io io;
    struct controller *controller;
    struct directory directory;
    VEC(struct connection *) connections;
    struct door local, trunk, port;
    struct gate gate;
    int spare_fd;
    bool stopping, broken;
    bool is_shared; /* its store */
    bool is_ready;  /* `berth up` has been told that it has started */

    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_timer_t alarm, lease;
    uv_signal_t terminate, interrupt;

    uv_work_t commit;
    const struct batch *batch;
    bool committed;
    struct error commit_error;

    struct history_read history;
    VEC(struct connection *) history_queue;
    char *cluster_name;
    struct helpers vetters, errands;
};

/* ---- connections.c ---- */

/* Takes over the listening socket. */
void door_open(struct door *door, struct server *server, int fd, void (*take)(struct server *server, int fd));
void door_shut(struct door *door);
void connection_take_local(struct server *server, int fd);
/* It has no link and no peer yet. */
struct connection *connection_new(struct server *server);
void connection_receive(struct connection *connection, Message *message);
/* `is_gone` is false if its command may only have been cut off. */
void connection_drop(struct connection *connection, bool is_gone);
void connections_drop_all(struct server *server);
void connections_fill_io(struct controller_io *io);

/* ---- gate.c ---- */

bool gate_open(void *server, const Network *network, struct arena *arena, struct words *addresses, struct error *err);
/* Takes the frames out of the buffer. */
void gate_carry(const struct connection *connection, struct buf *frames);
void gate_drop_all(struct server *server);
void gate_done(struct server *server);

/* ---- surroundings.c: the clock, the config, the users and the site's programs ---- */

void surroundings_fill_io(struct controller_io *io);

/* ---- election.c ---- */

/* Opens the store and loads the config, after standing by for as long as another controller leads. */
struct cluster *server_win_store(struct server *server, struct error *err);
/* Starts the program afresh, as a standby, unless this controller still leads. */
void server_check_lead(struct server *server);
/* Lets this machine's relay find the controllers. */
bool server_write_membership(const struct server *server, const Network *network, struct error *err);
