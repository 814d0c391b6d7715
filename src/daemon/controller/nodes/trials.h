/* Asking a node that could not start a job whether it can again.
 *
 * Its agent is asked to try what a launch needs, less and less often, and the node is back in service once that works.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"

struct trials *trials_new(void);
void trials_free(struct trials *trials);

/* Drains the node, which could not start that job, unless it is out of service already. */
void trial_begin(struct controller *controller, struct live_node *node, const struct job *job, const char *cause);
/* Whether some node is on trial for a job of this user's. */
bool trial_is_for_user(const struct controller *controller, uid_t uid);
/* Sends those that are due. Returns when the next is. */
int64_t trials_send(struct controller *controller);
/* The wait between trials is not reset, since a trial may pass where a launch fails. */
void trial_pass(struct controller *controller, struct live_node *node);
/* A job that has run on the node does reset it. */
void trial_note_good_launch(struct controller *controller, const struct live_node *node);
