/* What the controller's logic runs on. */
#pragma once

#include <sys/queue.h>

#include "daemon/controller/controller.h"
#include "daemon/controller/server/server.h"
#include "lib/net/helpers.h"
#include "lib/net/link.h"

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
    size_t index;
    Message *query; /* waiting for its turn */
    struct helper_call *vetting;

    /* These are not for a relay's own. */
    struct channel inbox;
    struct ration *ration;
    TAILQ_ENTRY(connection) among_members, among_due;
    bool is_due;       /* a whole request is in its inbox */
    size_t unanswered; /* bytes of requests since it was last sent anything */
    size_t weight;     /* all the bytes that are held for it, when they were last counted */
};

struct rations {
    struct map by_user;
    size_t forget_at; /* the count at which those that are not in use are freed */
    VEC(struct ration *) waiting;
    uv_timer_t timer;
    uint64_t history_turns;
};

struct history_read {
    uv_work_t work;
    bool busy;
    struct connection *connection; /* NULL if it has gone */
    Message *query;
    char *cluster;
    struct buf frames;
};

struct completion_log {
    struct helpers writer;
    bool is_writing;
    struct buf path, waiting;
};

struct server {
    struct server_options options;
    struct controller_io io;
    struct controller *controller;
    VEC(struct connection *) connections;
    struct rations rations;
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
    struct completion_log completion_log;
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
/* Sends the frames, as far as the socket takes them, and drops it. */
void connection_end(struct connection *connection, struct buf *frames);
/* For one that its caller has closed. */
void connection_close(struct connection *connection);
void connections_drop_all(struct server *server);
/* Starts on the next query that waits, unless one is being answered. */
void connections_read_history(struct server *server);
void connections_fill_io(struct controller_io *io);

/* ---- rations.c ---- */

void rations_start(struct server *server);
void rations_done(struct server *server);
/* Whether the user may open one more connection to this machine's socket. */
bool ration_has_socket(const struct server *server, uid_t uid);
/* The callers for whom a machine may not speak share one ration, and its root has another. */
uint64_t ration_key_of_machine(const struct key32 *machine, bool for_root);
/* The key is the caller's uid, or one of those. */
void ration_join(struct connection *connection, uint64_t key);
void ration_leave(struct connection *connection);
/* Serves the requests that the bytes complete, now or in their turn. It may drop any of the user's connections. */
void ration_take_bytes(struct connection *connection, ProtobufCBinaryData bytes);
void ration_note_answer(struct connection *connection);
/* srun does not wait to hear that it has detached, so that must count even if it has not had its turn. */
void ration_take_last_word(struct connection *connection);
/* Takes one out of the queue: the first of the user who has waited longest. NULL if there is none. */
struct connection *rations_next_for_history(struct server *server);

/* ---- gate.c ---- */

bool gate_open(void *server, const Network *network, struct arena *arena, struct words *addresses, struct error *err);
/* Takes the frames out of the buffer. */
void gate_carry(const struct connection *connection, struct buf *frames);
/* Takes it off its relay, and tells the relay so unless it knows. */
void gate_close_stream(const struct connection *connection, bool tells);
const char *gate_host(const struct relay *relay);
size_t gate_backlog(const struct relay *relay);
void gate_drop_all(struct server *server);
void gate_done(struct server *server);

/* ---- surroundings.c: the clock, the config, the users and the site's programs ---- */

void surroundings_fill_io(struct controller_io *io);

/* ---- completion_log.c ---- */

/* Takes the lines out of the buffer. */
void completion_log_add(void *server, const char *path, struct buf *lines);
/* Runs the loop until what is waiting has been written, or given up. */
void completion_log_done(struct completion_log *log);

/* ---- election.c ---- */

/* Opens the store and loads the config, after standing by for as long as another controller leads. */
struct cluster *server_win_store(struct server *server, struct error *err);
/* Starts the program afresh, as a standby, unless this controller still leads. */
void server_check_lead(struct server *server);
/* Lets this machine's relay find the controllers. */
bool server_write_membership(const struct server *server, const Network *network, struct error *err);
