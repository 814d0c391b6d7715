/* The agent's logic on real sockets, files and processes: this is its `struct agent_io`. */
#pragma once

#include "daemon/agent/agent.h"
#include "lib/net/link.h"

struct io_system_terms {
    uv_loop_t *loop;
    const char *state_dir, *node, *node_dir; /* borrowed */
    void (*tell_controller)(void *context, const Message *message);
    void (*want_probe)(void *context);
    void *context;
};

struct io_system;

/* Makes an agent, which takes over the jobs that have files in the node's directory. */
struct io_system *io_system_new(const struct io_system_terms *terms);
/* Call the first before the loop is closed, and the second after. The supervisors go on. */
void io_system_hang_up(struct io_system *system);
void io_system_free(struct io_system *system);

struct agent *io_system_agent(const struct io_system *system);
/* Has a supervisor try what a launch needs, unless one is at that already. The controller is told if it passes. */
void io_system_start_trial(struct io_system *system, const Message *trial);
/* Has the private folders removed whose runs left no journal, as after a power cut. `space` may be NULL. */
void io_system_sweep(struct io_system *system, const JobNamespace *space);
