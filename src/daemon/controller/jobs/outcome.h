/* What becomes of a job as it ends on each of its nodes, or loses one.
 *
 * The first node to report an end decides the outcome. The job is over when the last has reported, or been lost. Any of
 * these functions may therefore end its run, and replace its record. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Keeps the figures in the report of a node's end. */
void job_take_usage(struct job *job, size_t node_index, const Report *report);
/* One of the states that a job can end in, whatever the report has. */
JobState report_end_state(const Report *report);
/* The job is ending as the report says, though the node may not yet be clear of it. */
void job_take_outcome(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* The same, once its processes there have gone. */
void job_end_on_node(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* One of the job's nodes has failed. With `is_gone`, no report of its processes there will come. */
void job_lose_node(struct controller *controller, struct job *job, size_t node_index, bool is_gone, const char *cause);
