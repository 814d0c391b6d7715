/* Where the state directory is, and the name of each socket and file that programs share in it. Programs of an
 * earlier release may still be running, so no name changes. */
#pragma once

#include "lib/base/arena.h"

/* The state directory. Each of these is BERTH_STATE if that is set. */

/* The caller's own, for a real cluster. */
const char *state_dir_to_start(struct arena *arena);
/* The caller's own, for an emulated one. */
const char *state_dir_for_trial(struct arena *arena);
/* The first of those two that has been started, or else the first. */
const char *state_dir_started(struct arena *arena);
/* The same, but the machine's shared cluster if the caller has none running. */
const char *state_dir_to_use(struct arena *arena);
/* Whether it is one of the two that a user has by default, and not the stand-in of local_state.h for it. */
bool state_dir_is_at_home(const char *dir);

/* It is there from `berth up` until `berth down`. */
const char *state_start_file(struct arena *arena, const char *state);
bool cluster_is_started(const char *state);

const char *state_controller_socket(struct arena *arena, const char *state);
/* Where the relay takes a Dial. */
const char *state_relay_socket(struct arena *arena, const char *state);
/* Where a controller takes the relay of its own machine. */
const char *state_uplink_socket(struct arena *arena, const char *state);
const char *state_controller_pid_file(struct arena *arena, const char *state);
const char *state_relay_pid_file(struct arena *arena, const char *state);
/* The store, unless the config names another. */
const char *state_database_file(struct arena *arena, const char *state);
bool state_has_database(const char *state);
/* See membership.h. */
const char *state_membership_file(struct arena *arena, const char *state);
/* The public keys of the machines that have been shut out, one after another. */
const char *state_revoked_file(struct arena *arena, const char *state);
/* A joined machine's copy of the site's filter. */
const char *state_cli_filter_file(struct arena *arena, const char *state);
const char *state_controller_log(struct arena *arena, const char *state);
const char *state_relay_log(struct arena *arena, const char *state);
/* The node's probe and supervisors write there too. */
const char *state_agent_log(struct arena *arena, const char *node_dir);
/* A packed ClientHooks, if the site has any. */
const char *state_client_hooks_file(struct arena *arena, const char *state);
/* It holds a directory for each node that this machine runs. */
const char *state_nodes_dir(struct arena *arena, const char *state);
const char *state_node_dir(struct arena *arena, const char *state, const char *node);
/* "DIR/JOB.ATTEMPT.SUFFIX": a supervisor's "sock", "journal" or "script". */
const char *state_job_file(struct arena *arena, const char *node_dir, uint32_t job, uint32_t attempt,
                           const char *suffix);
const char *state_agent_pid_file(struct arena *arena, const char *node_dir);
const char *state_probe_pid_file(struct arena *arena, const char *node_dir);
const char *state_probe_ledger(struct arena *arena, const char *node_dir);
const char *state_probe_socket(struct arena *arena, const char *node_dir);
/* Names the GPUs whose clocks or power limit Berth has changed, while there are any. */
const char *state_changed_gpus_file(struct arena *arena, const char *node_dir);
/* The last order to reboot or to switch off that the agent has obeyed. */
const char *state_power_order_file(struct arena *arena, const char *node_dir);
