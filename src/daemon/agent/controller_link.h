/* The agent's connection to the controller, or to the relay that stands in for it.
 *
 * It connects again whenever the connection is lost, ever more slowly while that keeps happening. It acts on the
 * controller's refusals as refusals.h says, so its owner never sees one that can be survived. */
#pragma once

#include "lib/net/link.h"

struct controller_link_handlers {
    void *context;
    /* The owner must enrol now. */
    void (*connected)(void *context);
    /* Any but a Failure. It is valid only during the call. */
    void (*message)(void *context, Message *message);
    /* There is no place for this agent: it has been refused for good, or its cluster has been deleted. */
    void (*dismissed)(void *context, bool stops_jobs);
};

struct controller_link;

/* The directories are borrowed. It first connects in controller_link_try_now(). */
struct controller_link *controller_link_new(uv_loop_t *loop, const char *state_dir, const char *node_dir,
                                            const struct controller_link_handlers *handlers);
/* Call the first before the loop is closed, and the second after. */
void controller_link_hang_up(struct controller_link *controller);
void controller_link_free(struct controller_link *controller);

/* Does nothing if it is connected. */
void controller_link_try_now(struct controller_link *controller);
/* Does nothing if it is not. */
void controller_link_send(struct controller_link *controller, const Message *message);
