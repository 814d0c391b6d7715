/* The nodes that this machine runs: which they are, and starting and stopping their agents. */
#pragma once

#include "lib/client/client.h"

/* Whether the controller that answered is this machine's. */
bool leads_from(const ClusterInfo *cluster, const char *state);
/* The node that this machine is in the config, or NULL. */
const char *node_find_own(const ClusterInfo *cluster, const char *state);

/* Starts those that are not running, and stops any node that is no longer this machine's. Returns once the nodes can
 * take jobs, with notes on what they lack. */
const Done *agents_start(struct client *client, const ClusterInfo *cluster, struct error *err);
/* Replaces these nodes' agents, or starts them. `state` is a full path. */
bool agents_restart(const char *state, const struct words *nodes, struct error *err);
/* Stops only the agents. Their jobs go on. */
void agents_stop(const char *state);
void agents_list_pid_files(struct arena *arena, const char *state, struct words *files);

/* Has the controller take each node's jobs away, while the agents are still there to report their ends. */
void nodes_evict_jobs(const char *state);
/* Stops every agent, probe and job. The journals tell a later agent that the jobs ended for that cause. False, having
 * said why, if a job cannot be killed. */
bool nodes_stop(const char *state, JobState cause);

/* Appends the path of each supervisor's socket in a node's directory. */
void node_list_job_sockets(struct arena *arena, const char *node_dir, struct words *sockets);
