#include "daemon/controller/core/deadlines.h"

struct deadlines {
    int64_t due[PERIODIC_TASKS];
};

struct deadlines *deadlines_new(void)
{
    return xcalloc(1, sizeof(struct deadlines));
}

void deadlines_free(struct deadlines *deadlines)
{
    free(deadlines);
}

int64_t deadline_of(const struct controller *controller, enum periodic_task task)
{
    return controller->deadlines->due[task];
}

void deadline_set(struct controller *controller, enum periodic_task task, int64_t time)
{
    controller->deadlines->due[task] = time;
}

void deadline_bring_forward(struct controller *controller, enum periodic_task task, int64_t time)
{
    deadline_set(controller, task, MIN(deadline_of(controller, task), time));
}
