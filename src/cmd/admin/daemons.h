/* Starting and stopping a cluster's daemons on this machine. */
#pragma once

#include <sys/types.h>

#include "lib/client/client.h"
#include "lib/options/options.h"
#include "lib/statedir/state.h"

struct up_options {
    const char *conf, *state;
    bool emulate;
};

extern const struct command_syntax up_syntax;

/* The daemon that holds the pid file, or 0. One that is being killed is waited for. */
pid_t daemon_find(const char *pid_file);
const char *controller_pid_file(struct arena *arena, const char *state);
/* Appends those of the daemons that have been started and not stopped. */
void daemons_list_pid_files(struct arena *arena, const char *state, struct words *files);

/* Whether the controller or the relay runs, and a socket of its has been deleted. */
bool daemons_lack_socket(const char *state);

/* These start only what is not running or has lost its socket. A daemon that fails has said why; `err` then has no
 * text. */
bool controller_start(const char *state, const struct start *start, bool quiet, struct error *err);
void controller_stop(const char *state);
/* Only if the caller owns the state directory, and the machine is one of several. */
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
