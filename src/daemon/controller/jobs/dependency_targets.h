/* The jobs that a condition of --dependency is about: in memory, or from the store once they have left it. */
#pragma once

#include "daemon/controller/jobs/past_jobs.h"
#include "daemon/controller/tables/job.h"

/* It borrows them. */
struct targets {
    struct job *live;            /* the first, if they are in memory */
    const struct past_job *past; /* or else */
    size_t count;
};

enum targets_state { TARGETS_FOUND, TARGETS_BEING_READ, TARGETS_UNREADABLE };

const Job *target_at(const struct targets *targets, size_t index);
/* There may be none. While they are being read, the caller waits as past_jobs.h says. */
enum targets_state targets_find(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets,
                                struct error *err);
/* The task of an array with this index, or NULL. */
const Job *targets_find_task(const struct targets *targets, uint32_t task);
/* With aftercorr, the one task that a task of an array waits for; else NULL. */
const Job *targets_find_twin(const Job *waiter, const Condition *condition, const struct targets *targets);
