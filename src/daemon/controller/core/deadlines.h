/* When each periodic task is next due, in seconds since 1970. periodic.c runs the tasks.
 *
 * A task says when it next wants to run, which may be never. A module that has made work for it brings that forward. */
#pragma once

#include "daemon/controller/core/context.h"

enum periodic_task {
    DUE_USAGE_RESET,
    DUE_HEALTH_CHECK,
    DUE_PURGE,
    DUE_BUDGETS,
    DUE_NODE_TIMEOUT,
    DUE_TRIALS,
    DUE_RESERVED_NODES,
    DUE_RECOVERY,
    DUE_POWER,
    DUE_TRIGGERS,
    PERIODIC_TASKS
};

/* At first every task is due. */
struct deadlines *deadlines_new(void);
void deadlines_free(struct deadlines *deadlines);

int64_t deadline_of(const struct controller *controller, enum periodic_task task);
void deadline_set(struct controller *controller, enum periodic_task task, int64_t time);
/* Does nothing if it is due by then already. A time of 0 means at once. */
void deadline_bring_forward(struct controller *controller, enum periodic_task task, int64_t time);
