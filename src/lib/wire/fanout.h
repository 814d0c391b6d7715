/* One command's lines to a job's supervisors. Those on other machines are reached through the relay, and if there are
 * many, through a tree of relays, so that no process holds more than a few connections and a message is sent on each
 * only once. */
#pragma once

#include <poll.h>

#include "lib/base/vec.h"
#include "lib/wire/channel.h"

struct branch {
    struct channel channel;
    size_t first, count, open; /* of the fan's nodes */
};

/* Zeroed means empty. */
struct fan {
    VEC(struct branch) branches;
    bool *is_open; /* for each node */
    size_t open;
};

/* A NULL message means that the node's line has closed, and a Failure says why it is about to. */
typedef void fan_handler(void *context, size_t node, Message *message);

/* How a fan gets its sockets on this machine. A command connects by itself, and a tunnel has its broker connect as the
 * user. Each returns a descriptor that does not block, or -1 with errno set. */
struct fan_connector {
    int (*job)(void *context, const char *node, uint32_t job_id, uint32_t attempt);
    int (*relay)(void *context);
    void *context;
};

/* Borrows the names. */
Dial dial_for(const Job *job, const struct words *nodes, uint32_t width);

/* A node that cannot be reached does not stop the others; the handler is told of it. */
void fan_open(struct fan *fan, const char *state, const Dial *dial);
void fan_open_with(struct fan *fan, const struct fan_connector *connector, const Dial *dial);
void fan_done(struct fan *fan);

/* To every node. */
void fan_send(struct fan *fan, const Message *message);
/* The most that any branch has yet to send. */
size_t fan_backlog(const struct fan *fan);
/* The handler is not told. */
void fan_close(struct fan *fan, size_t node);

/* What to poll one channel for. Without `reads`, not even its closing is noticed until there is something to write. */
struct pollfd fan_watch_channel(const struct channel *channel, bool reads);
/* Fills in one entry for each branch. */
void fan_watch(const struct fan *fan, bool reads, struct pollfd *fds);
void fan_serve(struct fan *fan, const struct pollfd *fds, fan_handler *handle, void *context);
/* Both of those, with a wait between. False if the time runs out. */
bool fan_wait(struct fan *fan, int timeout_ms, fan_handler *handle, void *context);

/* A plain line to the dial's one node, once it is known to be there. */
bool fan_connect_one(const char *state, const Dial *dial, struct channel *channel, struct error *err);
/* For a supervisor on this machine. */
bool fan_connect_here(const struct fan_connector *connector, const Dial *dial, struct channel *channel,
                      struct error *err);
