/* Whether the state has come from a backup, and what is still in doubt because of that.
 *
 * The cluster may have run on after the backup was made, and only its nodes know what it did. Until a node has
 * accounted for its runs it takes no job, and the jobs that waited in the backup are kept back. restore/ settles this.
 */
#pragma once

#include "daemon/controller/core/context.h"

struct restore *restore_new(void);
void restore_free(struct restore *restore);
/* Takes over the stored record. */
void restore_load(struct controller *controller, Recovery *record);
/* Call once the state is loaded. */
void restore_begin(struct controller *controller);

/* NULL unless the state has come from a backup. */
const Recovery *restore_record(const struct controller *controller);
/* Whether the nodes' word is still taken for what happened after the backup. */
bool restore_is_open(const struct controller *controller);
/* Whether the node has yet to account for its runs. */
bool restore_awaits_node(const struct controller *controller, const NodeStatus *status);
/* Whether a job that waits may already be running. */
bool restore_keeps_back(const struct controller *controller, uint32_t job_id);

/* All the jobs of the backup are kept back until every node has reported, or the time for that is over. */
int64_t restore_reports_due(const struct controller *controller);
bool restore_awaits_reports(const struct controller *controller);
void restore_stop_awaiting_reports(struct controller *controller);

/* After that, only those that some node runs and that have not been adopted. */
void restore_note_running(struct controller *controller, uint32_t job_id);
bool restore_is_running(const struct controller *controller, uint32_t job_id);
bool restore_any_is_running(const struct controller *controller);
void restore_forget_running(struct controller *controller);
