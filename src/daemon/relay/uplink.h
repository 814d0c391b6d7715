/* The relay's one connection to the controller that leads.
 *
 * While there is none, it tries each of the controllers' addresses in rounds, with a growing pause. The first
 * controller to answer its Hello with Terms is the leader, unless a later one has been seen. It then pings, and starts
 * again when the connection closes or falls silent.
 *
 * A message that this release does not know is ignored, and one that needs a feature which it lacks is refused by name.
 * Neither ends the connection, and nor does the controller's refusal of such a message from here. */
#pragma once

#include "daemon/relay/identity.h"
#include "lib/net/link.h"

struct uplink;

struct uplink_handlers {
    /* Terms have come: the first, or new ones. uplink_link() is there by now. */
    void (*terms)(void *context, const Terms *terms);
    void (*carried)(void *context, const Carried *carried);
    /* The link has gone, and all its streams with it. */
    void (*lost)(void *context);
    /* What the questions below answer may have changed. This comes at least every few seconds while there is no link.
     */
    void (*changed)(void *context);
    /* The state directory has gone. */
    void (*deleted)(void *context);
};

struct uplink_setup {
    uv_loop_t *loop;
    const char *state;
    int broker;
    int revoked; /* see revoked.h */
    struct identity *identity;
    const struct uplink_handlers *handlers;
    void *context;
};

/* It starts to look once the loop runs. It borrows all that the setup points to. */
struct uplink *uplink_new(const struct uplink_setup *setup);
/* No handler is called. */
void uplink_free(struct uplink *uplink);

/* Looks for a controller now, if there is none. */
void uplink_hurry(struct uplink *uplink);
/* Tells the controller, now and at each later Hello, where this machine takes tunnels. */
void uplink_announce_port(struct uplink *uplink, uint32_t port);

/* NULL while there is no leader. */
struct link *uplink_link(const struct uplink *uplink);
/* The latest; all zero before the first. */
const Terms *uplink_terms(const struct uplink *uplink);
/* The address of the last leader that was reached; "" for this machine, or for none. */
const char *uplink_leader_host(const struct uplink *uplink);
/* Whether a controller has answered, and will not have this machine. */
bool uplink_is_refused(const struct uplink *uplink);
/* Why there is no link. The text may be empty. */
const struct error *uplink_trouble(const struct uplink *uplink);
