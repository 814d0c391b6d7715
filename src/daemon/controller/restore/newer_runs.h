/* The runs that nodes have and that began after the backup was made.
 *
 * Such a run is killed only if a person asks. It is adopted once all its nodes have described it alike, and until then
 * its node takes no other job. Its reports are kept, to count if it is adopted. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* On one node. */
struct newer_run {
    uint32_t job_id, attempt;
    RunState *state; /* NULL until its supervisor has described it */
    VEC(Report *) reports;
};

struct newer_run_list {
    struct newer_run **items;
    size_t count, capacity;
};

struct newer_runs *newer_runs_new(void);
void newer_runs_free(struct newer_runs *newer_runs);

const struct newer_run_list *newer_runs_on(const struct controller *controller, const struct live_node *node);
/* NULL if the node has no such run. */
struct newer_run *newer_run_find(const struct controller *controller, const struct live_node *node, uint32_t job_id,
                                 uint32_t attempt);
/* The last of the node's runs takes its place in the list. */
void newer_run_drop(struct controller *controller, const struct live_node *node, struct newer_run *run);
/* For a node whose agent is about to list its runs afresh. */
void newer_runs_forget(struct controller *controller, const struct live_node *node);

/* For a run that an enrolling node has and no job accounts for. False if it is not newer than the backup. */
bool newer_run_claim(struct controller *controller, struct live_node *node, const Attempt *attempt);
/* Keeps what a supervisor says of itself. The state must have all its parts. */
void newer_run_take_state(struct controller *controller, const struct live_node *node, const RunState *state);
/* For a report that is about no job. */
void newer_run_take_report(struct controller *controller, struct live_node *node, const Report *report);

/* These have runs killed after all, since a person has asked for that. */
void newer_runs_kill_on(struct controller *controller, struct live_node *node);
/* False if the job has none. */
bool newer_runs_kill_job(struct controller *controller, uint32_t job_id);
/* Those whose jobs have been cancelled since the restore. */
void newer_runs_kill_cancelled(struct controller *controller, struct live_node *node);
