/* This machine's controller and relay, and its daemons as a whole. local_nodes.h has the agents.
 *
 * The caller should hold the state directory's lock (lib/statedir/state.h). */
#pragma once

#include "lib/base/vec.h"
#include "lib/statedir/state.h"

bool controller_is_running(const char *state);

/* These two start only what is not running or has lost its socket. A daemon that fails has said why; `err` then has no
 * text. The second acts only if the caller owns the state directory, and the machine is one of several. */
bool controller_start(const char *state, const struct start *start, bool quiet, struct error *err);
bool relay_start_if_own(const char *state, struct error *err);
void controller_stop(const char *state);
void relay_stop(const char *state);

/* Appends those of the daemons that have been started and not stopped. */
void daemons_list_pid_files(struct arena *arena, const char *state, struct words *files);
/* Whether the controller or the relay runs, and a socket of its has been deleted. */
bool daemons_lack_socket(const char *state);

enum jobs_fate {
    JOBS_CANCELLED,
    JOBS_REQUEUED, /* they end as on a node that has failed, and may run again elsewhere */
};

/* Stops every daemon and job. False, having said why, if a job cannot be killed. */
bool daemons_stop(const char *state, enum jobs_fate fate);
/* Stops only the controller, the relay and the agents. `berth up` brings them back as they were. */
void daemons_pause(const char *state);
