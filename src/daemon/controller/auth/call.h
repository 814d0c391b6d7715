/* One request on its way through the gate, and who has made it.
 *
 * A request has three stages, each a function that takes the call: validate_X() checks its form and sizes,
 * authorize_X() checks that the caller may make it, and handle_X() carries it out. Each returns false for `err` to be
 * sent. A handler that returns true has answered the request or parked it.
 *
 * If a stage must wait for a look-up of a name, the request is tried again from the start. A handler therefore asks all
 * that it will before it changes or answers anything, and returns false unless call_names_are_known(). The caller's own
 * name has been waited for by then. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"
#include "daemon/controller/tables/relays.h"

/* Who the caller counts as. It is made once for each request, and does not change. */
struct identity {
    uid_t uid; /* ANONYMOUS_UID if nobody vouches for the caller */
    gid_t gid;
    bool is_public;          /* it has asked to be answered as an anonymous caller */
    const struct relay *via; /* NULL on the controller's own machine; the next three are false there */
    bool is_demoted;         /* nobody is an operator or an administrator from that machine */
    bool is_confined;        /* the machine speaks for it only about jobs that run there */
    bool is_node_root;       /* it is root on a compute node, so all the jobs there are as its own */
};

struct call {
    struct controller *controller;
    struct peer *peer;
    const struct identity *caller;
    const Message *message;
    struct error *err;
    const struct name_inquiry *names; /* how its look-ups have gone */
    bool passed_job_submit;           /* job_submit.lua has had its say */
};

typedef bool call_stage(const struct call *call);

void call_answer(const struct call *call, const Message *answer);
void call_done(const struct call *call, const char *notes);
/* Has the request handled again when there is that news. */
void call_park(const struct call *call, uint64_t awaited);
/* Has it tried again from the start when there is that news of a read. It returns false, as any stage may then do. */
bool call_await_read(const struct call *call, uint64_t awaited);
/* Has it handled again when it is the turn of its peer's errand. */
void call_await_turn(const struct call *call);
/* False if the name service has failed this request or has yet to answer it. It must then change nothing. */
bool call_names_are_known(const struct call *call, struct error *err);

/* For a request from or through a relay: these set the error, log it and return false. */
bool call_refuse_machine(const struct call *call, const char *text, const char *hint);
bool call_refuse_machine_as(const struct call *call, enum error_code code, const char *hint);
