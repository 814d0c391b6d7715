/* The commands and agents that are connected to the controller, by its own socket or through a relay.
 *
 * A caller's bytes wait in its inbox until its user's share (ratelimit.h) lets a request be served. An agent's are
 * served at once. Whatever is under way for a caller away from the loop is abandoned when it goes. */
#pragma once

#include "daemon/controller/controller.h"
#include "daemon/controller/server/election.h"
#include "daemon/controller/server/endpoint.h"
#include "lib/net/helpers.h"

struct callers;
struct caller;

/* The election must have been won. `lua_helpers` run job_submit.lua. */
struct callers *callers_new(uv_loop_t *loop, struct election *election, uid_t owner, struct helpers *lua_helpers);
/* Drops every caller, and closes what is on the loop. */
void callers_stop(struct callers *callers);
/* After that, and after the loop has been run to its end. */
void callers_free(struct callers *callers);

/* Whom callers talk to from now on. There must be none. */
void callers_attach(struct callers *callers, struct controller *controller);
/* Those of relays must have been dropped first. */
void callers_drop_all(struct callers *callers);
/* Before the loop sleeps: starts work that was waiting for its turn. */
void callers_advance(struct callers *callers);

/* Takes over a connection to controller.sock. */
void callers_take_socket(struct callers *callers, int fd);

/* ---- Callers that a relay carries ---- */

/* How a caller is reached. Each function is given the route's context and the stream's number. */
struct caller_route {
    /* Takes the frames out of the buffer. */
    void (*send)(void *context, uint32_t stream, struct buf *frames);
    /* The controller has ended the stream. The caller is freed after this. */
    void (*end)(void *context, uint32_t stream);
    /* Whether so much waits to be sent that no more answers should be made. */
    bool (*is_full)(void *context);
};

struct carried_caller {
    const struct caller_route *route;
    void *context;
    uint32_t stream;
    struct peer *relay;
    const struct key32 *machine;
    const char *host;    /* for the log; it must outlive the caller */
    const Caller *claim; /* who the relay says that it is */
};

struct caller *callers_take_carried(struct callers *callers, const struct carried_caller *carried);
/* It may end any caller of the same user, this one too. */
void caller_take_bytes(struct caller *caller, ProtobufCBinaryData bytes);
/* Both free it. The first is for a command that has closed its connection, and the second for one that may still be
 * there, but whose relay has gone. */
void caller_close(struct caller *caller);
void caller_lose(struct caller *caller);

/* ---- For struct controller_io. The endpoint must be a caller's. ---- */

void caller_answer_history(struct endpoint *endpoint, const Message *question, const char *cluster);
void caller_run_job_submit(struct endpoint *endpoint, const JobSubmitCall *request);
