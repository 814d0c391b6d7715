/* Running the programs that switch and reboot nodes. None starts before the change that it is for has been stored.
 *
 * One that runs beside the controller is run once for all the nodes of a survey. One that runs on a node is sent to
 * each agent that enrols while the change lasts, and the agent runs it only once. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

enum power_task { TASK_SUSPEND, TASK_RESUME, TASK_RESUME_FAIL, TASK_REBOOT };

/* The PowerAction of that name, or else the config's program for the task; NULL if there is neither. */
const struct power_action *power_action_for(const struct cluster *cluster, enum power_task task, const char *name);

struct power_run {
    enum power_task task;
    const struct power_action *action;
    struct numbers nodes; /* ascending */
};

/* Those that a survey has gathered. */
struct power_runs {
    struct power_run *items;
    size_t count, capacity;
};

void power_runs_done(struct power_runs *runs);
/* Nodes must be added in the cluster's order. The action may be NULL. */
void power_runs_add(struct power_runs *runs, enum power_task task, const struct power_action *action,
                    const struct live_node *node);
void power_runs_start(struct controller *controller, const struct power_runs *runs);
