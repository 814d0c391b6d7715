/* Starting and stopping a cluster's daemons on this machine. */
#pragma once

#include <sys/types.h>

#include "client/client.h"
#include "options/options.h"

#define SITE_CONF "/etc/berth/slurm.conf"

struct up_options {
    const char *conf, *state;
    bool emulate;
};

extern const struct command_syntax up_syntax;

/* How a cluster was started. It is kept in the state folder from `berth up` until `berth down`. */
struct start {
    const char *conf; /* the path of slurm.conf; "" on a machine that has joined */
    bool emulate;
};

bool start_recall(struct arena *arena, const char *state, struct start *start);
bool start_remember(const char *state, const struct start *start, struct error *err);

/* Makes the folder's path absolute, checks that it is the caller's own, and keeps out any other `up` or `down` until
 * this process exits. */
const char *state_lock(struct arena *arena, const char *folder, struct error *err);

/* The same, after making it. */
const char *state_make(struct arena *arena, const char *folder, struct error *err);

/* SLURM_CONF, or else the one that the cluster had before `berth down`, or else the site's file; or NULL. */
const char *conf_by_default(struct arena *arena, const char *state);
/* Whether Berth wrote it itself, from the hardware. */
bool conf_is_detected(struct arena *arena, const char *state, const char *conf);
/* The absolute path of slurm.conf, given that or its folder. */
const char *conf_find(struct arena *arena, const char *given, struct error *err);

/* The daemon that holds the pid file, or 0. One that is being killed is waited for. */
pid_t daemon_find(const char *pid_file);
const char *controller_pid_file(struct arena *arena, const char *state);
/* Appends those of the daemons that have been started and not stopped. */
void daemons_list_pid_files(struct arena *arena, const char *state, struct words *files);

/* These start only what is not running. A daemon that fails has said why; `err` then has no text. */
bool controller_start(const char *state, const struct start *start, bool quiet, struct error *err);
/* Only if the caller owns the state folder, and the machine is one of several. */
bool relay_start_if_own(const char *state, struct error *err);
void relay_stop(const char *state);
/* Whether the controller that answered is this machine's. */
bool leads_from(const ClusterInfo *cluster, const char *state);
/* Returns once their nodes can take jobs, with notes on what those lack. */
const Done *agents_start(struct client *client, const ClusterInfo *cluster, struct error *err);

/* Stops the agents, any jobs and the controller. False, having said why, if a job
 * cannot be killed. Without `for_good`, the jobs end as on a node that has failed, and may run again elsewhere. */
bool daemons_stop(const char *state, bool for_good);
/* Stops only the controller, the relay and the agents. `berth up` brings them back as they were. */
void daemons_pause(const char *state);
/* The node that this machine is in the config, or NULL. */
const char *node_find_own(const ClusterInfo *cluster, const char *state);
