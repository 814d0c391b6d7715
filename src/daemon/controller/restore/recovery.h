/* Going on from a backup.
 *
 * The cluster may have run on after the backup was made, and only its nodes know what it did. So, until a node has
 * accounted for its runs:
 *
 * - A run there that the controller does not know is newer than the backup. It is killed only if a person asks.
 *   It is adopted once all its nodes have described it alike, and until then the node takes no other job.
 * - A job that ran there in the backup, and is not there now, may have finished. It ends, and is not run again.
 * - The jobs that waited in the backup are kept back for a while, since the node may be running them. */
#pragma once

#include "daemon/controller/internal.h"

/* A run on one node that began after the backup was made. */
struct newer_run {
    uint32_t job_id, attempt;
    RunState *state;       /* NULL until its supervisor has described it */
    VEC(Report *) reports; /* that will count if it is adopted */
};

/* ---- recovery.c ---- */

/* Call once the state is loaded. */
void recovery_begin(struct controller *controller);
/* Whether the node has yet to account for its runs. */
bool recovery_awaits(const struct controller *controller, const struct node_state *node);
/* Whether that is so of the first node of a job that runs. */
bool recovery_awaits_job(const struct controller *controller, const struct job *job);
/* Whether the nodes' word is still taken for what happened after the backup. */
bool recovery_is_open(const struct controller *controller);
/* Whether a job that waits may already be running. */
bool recovery_keeps_back(const struct controller *controller, const struct job *job);

/* For a run that an enrolling node has and no job accounts for. False if it is not newer than the backup. */
bool recovery_claim_run(struct controller *controller, struct node_state *node, const Attempt *attempt);
/* For a job that the node should have, and has not. */
void recovery_lose_job(struct controller *controller, struct job *job, size_t node_index);
/* For a report that is about no job's share. */
void recovery_take_report(struct controller *controller, struct node_state *node, const Report *report);
/* Has the node's newer runs killed after all, since a person has asked for that. */
void recovery_kill_runs(struct controller *controller, struct node_state *node);
/* The same for those of one job, on every node. False if there are none. */
bool recovery_kill_job(struct controller *controller, uint32_t job_id);
void recovery_forget_runs(struct node_state *node);
/* NULL if the node has no such run. */
struct newer_run *recovery_find_run(const struct node_state *node, uint32_t job_id, uint32_t attempt);
void recovery_drop_run(struct node_state *node, struct newer_run *run);

/* Adopts what can be, and lets the jobs that wait go once it may. Returns when to call it again. */
int64_t recovery_advance(struct controller *controller);

/* ---- adoption.c ---- */

/* Makes a job of the run, which is on the job's first node, if all its nodes agree on it. Returns whether it has. */
bool adoption_try(struct controller *controller, const struct newer_run *first);
