/* The controller's logic, as the server and the tests drive it. It reaches the world only through `struct
 * controller_io`.
 *
 * Events change the state in memory and queue messages. controller_settle() then schedules and hands the changes over
 * as one batch; the messages leave only once that batch is stored. */
#pragma once

#include "daemon/controller/core/io.h"
#include "daemon/controller/core/store_reads.h"
#include "lib/store/store.h"
#include "lib/wire/channel.h"

struct controller;
struct peer;

/* Takes over the cluster, even on failure, and loads the stored state. It keeps no hold of the store, so the loop
 * cannot wait for that afterwards. */
struct controller *controller_new(const struct controller_io *io, struct store *store, struct cluster *cluster,
                                  struct error *err);
/* Every peer must have been dropped. Gives the cluster back. */
struct cluster *controller_free(struct controller *controller);

struct peer *controller_accept(struct controller *controller, void *connection, uid_t uid, gid_t gid);
/* Call before a message is unpacked, so that the time for which it holds the loop is counted from then. */
void controller_begin_reading(struct controller *controller);
void controller_receive(struct controller *controller, struct peer *peer, Message *message);
void controller_drop(struct controller *controller, struct peer *peer);
/* The same, for a command that is still there but has been cut off. A job that it waits for is kept for a while. */
void controller_lose(struct controller *controller, struct peer *peer);

bool controller_is_agent(const struct peer *peer);
/* Whether its last request is paused, so that the next must not be delivered yet. */
bool controller_is_busy_with(const struct peer *peer);
/* The bytes of the answers that wait for a commit. */
size_t controller_holds_for(const struct peer *peer);

struct peer *controller_accept_relay(struct controller *controller, void *connection, const struct relay_end *end);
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

/* The answer is a JobSubmitResult or a Failure. */
void controller_job_submit_done(struct controller *controller, struct peer *peer, const Message *answer);
void controller_name_found(struct controller *controller, const struct name_question *question,
                           const struct name_answer *answer);
/* `failure` is NULL if it succeeded. */
void controller_site_program_done(struct controller *controller, const Attempt *waiting, const char *failure);

/* Call after any events. Returns when to call it again at the latest, in milliseconds since 1970, or NEVER. */
int64_t controller_settle(struct controller *controller);
void controller_committed(struct controller *controller);
/* The trip that it handed to controller_io.read has been run. */
void controller_read_done(struct controller *controller);
/* Refuses the requests whose changes were lost. The state in memory is then wrong: make a new controller. */
void controller_commit_failed(struct controller *controller, const struct error *cause);
/* For that new controller: for a moment it only answers questions, so that it does not fail again at once. */
void controller_rest(struct controller *controller, const struct error *cause);
bool controller_is_resting(const struct controller *controller);
