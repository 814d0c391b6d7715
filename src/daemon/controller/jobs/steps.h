/* The steps of a running job, from when they have been laid out until their last node reports. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* A step's node_index on a node that its job no longer has. */
#define NODE_GIVEN_BACK UINT32_MAX

/* NULL if no such step is running. */
Step *step_find(const struct job *job, uint32_t id);
/* Takes over a step that runs already, and stores it. */
void step_add(struct controller *controller, struct job *job, Step *step);
/* The same for a new one, which its nodes are told to allow. */
void step_start(struct controller *controller, struct job *job, Step *step);
/* Tells one node of them all again. */
void steps_send(struct controller *controller, const struct job *job, size_t node_index);
void step_report_end(struct controller *controller, struct job *job, size_t node_index, const Report *report);
void steps_lose_node(struct controller *controller, struct job *job, size_t node_index);
/* For a node that the job gives back. */
void steps_cancel_on_node(struct controller *controller, struct job *job, size_t node_index);
/* For a job that has given nodes back. `new_indexes` has, for each that it had, an index or NODE_GIVEN_BACK. */
void steps_renumber_nodes(struct controller *controller, struct job *job, const uint32_t *new_indexes);
/* Stores it, and tells the step's nodes. */
void step_set_time_limit(struct controller *controller, const struct job *job, Step *step, uint32_t minutes);
void steps_end_all(struct controller *controller, struct job *job);
