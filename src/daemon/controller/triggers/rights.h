/* Who may have triggers, and as whom their programs run on the controller's machine.
 *
 * As in Slurm, root and SlurmUser may, and their programs run as SlurmUser. Others may only with allow_user_triggers
 * and where SlurmUser is root, and theirs run as themselves. The rule is asked again when a trigger fires. */
#pragma once

#include "daemon/controller/core/context.h"

/* Whether it is root, or a user as whom the controller or its hooks run. */
bool uid_runs_cluster(const struct controller *controller, uid_t uid);
bool user_may_have_triggers(const struct controller *controller, uid_t uid, const char *name, struct error *err);
/* A program that has been added to those that are to run, with nothing set but its user. */
SiteProgram *trigger_add_program(struct controller *controller, const Trigger *trigger);
