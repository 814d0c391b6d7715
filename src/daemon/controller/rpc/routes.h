/* Every request that the controller takes: who may make it, and its three stages. docs/messages.md has the same table
 * for people, and the tests hold the two together. */
#pragma once

#include "daemon/controller/auth/machine_auth.h"

enum caller_role {
    ROLE_ANYONE,
    ROLE_OPERATOR,
    ROLE_ADMIN,
    ROLE_DAEMON, /* the user whose cluster it is */
    ROLE_AGENT,  /* a connection that has enrolled */
    ROLE_RELAY,  /* a relay, for itself */
};

enum caller_naming {
    NAME_FOR_HANDLER, /* the handler may use a user's name, so the gate waits for that first */
    NAME_IF_ASKED,    /* the handler does not, and only what the earlier stages ask is waited for */
    NAME_UNUSED,      /* it concerns only the connection, which may be about to close, so it never waits */
};

struct route {
    Message__BodyCase kind;
    enum caller_role role;
    enum trust_needed trust;
    call_stage *validate, *authorize, *handle; /* none is NULL */
    bool changes;                              /* so the caller is told if the change cannot be stored */
    enum caller_naming naming;
};

/* NULL if the controller takes no such request. */
const struct route *route_find(Message__BodyCase kind);
