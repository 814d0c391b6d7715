/* Starting and stopping a cluster's daemons on this machine. */
#pragma once

#include <sys/types.h>

#include "cli/client.h"

/* How a cluster was started. It is kept in the state folder from `berth up` until `berth down`. */
struct start {
    const char *conf; /* the path of slurm.conf */
    bool emulate;
};

bool cluster_is_started(const char *state);
bool start_recall(struct arena *arena, const char *state, struct start *start);
bool start_remember(const char *state, const struct start *start, struct error *err);

/* Makes the folder's path absolute, checks that it is the caller's own, and keeps out any other `up` or `down` until
 * this process exits. */
const char *state_lock(struct arena *arena, const char *folder, struct error *err);

/* The daemon that holds the pid file, or 0. One that is being killed is waited for. */
pid_t daemon_find(const char *pid_file);
const char *controller_pid_file(struct arena *arena, const char *state);

/* These start only what is not running. A daemon that fails has said why; `err` then has no text. */
bool controller_start(const char *state, const struct start *start, bool quiet, struct error *err);
/* Returns once their nodes can take jobs, with notes on what those lack. */
const Done *agents_start(struct client *client, const ClusterInfo *cluster, struct error *err);

/* Stops the agents, any jobs and the controller, and forgets how they were started. False, having said why, if a job
 * cannot be killed. */
bool daemons_stop(const char *state);
