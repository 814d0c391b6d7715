/* The controller's logic. It reaches the clock, the network and the disk only through `struct controller_io`.
 *
 * Events change the state in memory and queue messages. controller_settle() then schedules and hands the changes over
 * as one batch; the messages leave only once that batch is stored. */
#pragma once

#include <sys/types.h>

#include "daemon/controller/rpc/user_cache.h"
#include "lib/conf/problems.h"
#include "lib/net/keys.h"
#include "lib/store/store.h"
#include "lib/wire/channel.h"
#include "lib/wire/message.pb-c.h"

struct controller;
struct peer;

struct controller_io {
    void *context;
    uid_t uid; /* whose cluster it is */
    struct store *store;

    int64_t (*now_ms)(void *context);
    /* Takes the frames out of the buffer. */
    void (*send)(void *context, void *connection, struct buf *frames);
    /* The batch stays valid until controller_committed() or controller_free(). */
    void (*commit)(void *context, const struct batch *batch);
    /* Answers the connection's list_history or list_usage itself. */
    void (*answer_history)(void *context, void *connection, const Message *query, const char *cluster);
    /* The last two are as in struct conf_source. */
    struct cluster *(*load_config)(void *context, struct problems *problems, const Network *network,
                                   const struct cluster *earlier);

    const struct name_service *names;
    void (*read_load)(void *context, NodeInfo *info);
    int64_t (*steady_us)(void *context);

    /* The answer goes to controller_vetted(), unless the peer has been dropped by then. */
    void (*vet)(void *context, void *connection, const Vet *request);
    /* The end of one that a job is waiting for goes to controller_errand_done(). */
    void (*run_errand)(void *context, const Errand *errand);
    /* Where the commands will find them. */
    void (*publish_hooks)(void *context, const ClientHooks *hooks);
    bool (*read_text)(void *context, const char *path, struct buf *text);

    const char *origin; /* "HOST:STATE" */
    uid_t account;      /* that the controller and its hooks run as */
    /* Appends to the file. Takes the lines out of the buffer. */
    void (*log_completions)(void *context, const char *path, struct buf *lines);
    /* Takes relays from now on, under the record's key and on any port that it has. Appends the addresses. */
    bool (*open_network)(void *context, const Network *network, struct arena *arena, struct words *addresses,
                         struct error *err);
};

/* The far end of a relay's connection. The hosts are "" for one on this machine. */
struct trunk_end {
    struct key32 key;
    const char *host, *own_host;
};

/* Takes over the cluster, even on failure, and loads the stored state. */
struct controller *controller_new(const struct controller_io *io, struct cluster *cluster, struct error *err);
/* Every peer must have been dropped. Gives the cluster back. */
struct cluster *controller_free(struct controller *controller);

struct peer *controller_accept(struct controller *controller, void *connection, uid_t uid, gid_t gid);
void controller_receive(struct controller *controller, struct peer *peer, Message *message);
void controller_drop(struct controller *controller, struct peer *peer);
/* The same, for a command that is still there but has been cut off. A job that it waits for is kept for a while. */
void controller_lose(struct controller *controller, struct peer *peer);

bool controller_is_agent(const struct peer *peer);
/* The bytes of the answers that wait for a commit. */
size_t controller_holds_for(const struct peer *peer);

struct peer *controller_accept_relay(struct controller *controller, void *connection, const struct trunk_end *end);
/* Whether it has been let in, and not shut out since. */
bool controller_admits(const struct peer *relay);
/* Whether its machine may speak for the user, as things stand. */
bool controller_believes(const struct controller *controller, const struct peer *relay, uid_t uid);
/* It must be dropped before its relay is. */
struct peer *controller_accept_through(struct controller *controller, void *connection, struct peer *relay,
                                       const Caller *caller);
/* How often relays have been told to ping. */
uint32_t controller_ping_s(const struct controller *controller);
void controller_note_ping(struct peer *relay, const Ping *ping);

/* The answer is a Vetted or a Failure. */
void controller_vetted(struct controller *controller, struct peer *peer, const Message *answer);
/* `failure` is NULL if it succeeded. */
void controller_errand_done(struct controller *controller, const Attempt *waiting, const char *failure);

/* Call after any events. Returns when to call it again at the latest, in milliseconds since 1970, or NEVER. */
int64_t controller_settle(struct controller *controller);
void controller_committed(struct controller *controller);
/* Refuses the requests whose changes were lost. The state in memory is then wrong: make a new controller. */
void controller_commit_failed(struct controller *controller, const struct error *cause);
/* For that new controller: for a moment it only answers questions, so that it does not fail again at once. */
void controller_rest(struct controller *controller, const struct error *cause);
bool controller_is_resting(const struct controller *controller);
