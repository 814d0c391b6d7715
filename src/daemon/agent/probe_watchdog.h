/* Keeps the node's GPU probe running, and passes on what it says.
 *
 * Before each call to a driver, the probe names what it is calling on. If the call overruns its deadline, or three
 * probes in a row die in calls, another is started and told to leave that card or driver alone for a while. An emulated
 * node gets a probe only once its GPUs are set, read or given work, since one machine may hold thousands of them. */
#pragma once

#include "lib/net/link.h"

struct probe_watchdog;

typedef void health_listener(void *context, const NodeHealth *health);

/* The directory is borrowed. */
struct probe_watchdog *probe_watchdog_new(uv_loop_t *loop, const char *node_dir, health_listener *listener,
                                          void *context);
/* Call after the loop has been closed. The probe goes on for as long as a job has a GPU. */
void probe_watchdog_free(struct probe_watchdog *watchdog);
/* Call before that. */
void probe_watchdog_hang_up(struct probe_watchdog *watchdog);

/* These two are from the controller. */
void probe_watchdog_take_setup(struct probe_watchdog *watchdog, const NodeSetup *setup);
void probe_watchdog_take_sample(struct probe_watchdog *watchdog, uint64_t sample);
/* Call before a supervisor gets the order, so that there is a probe if it needs one. */
void probe_watchdog_foresee(struct probe_watchdog *watchdog, const Order *order);
/* Starts one, unless that is waiting for its turn after a failure. */
void probe_watchdog_want(struct probe_watchdog *watchdog);
/* To the probe, which is started if need be. */
void probe_watchdog_pass_on(struct probe_watchdog *watchdog, const Message *message);
/* Passes on whatever the probe has said so far. */
void probe_watchdog_catch_up(struct probe_watchdog *watchdog);
