/* The jobs that a condition of --dependency is about: in memory, or from the store once they have left it. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "lib/store/lookup.h"

/* Zeroed means none. */
struct targets {
    struct arena arena;
    struct job *live; /* the first, if they are in memory */
    struct job_records stored;
    size_t count;
};

void targets_done(struct targets *targets);
const Job *target_at(const struct targets *targets, size_t index);
/* False if the store cannot be read. */
bool targets_find(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets,
                  struct error *err);
/* The task of an array with this index, or NULL. */
const Job *targets_find_task(const struct targets *targets, uint32_t task);
/* With aftercorr, the one task that a task of an array waits for; else NULL. */
const Job *targets_find_twin(const Job *waiter, const Condition *condition, const struct targets *targets);
