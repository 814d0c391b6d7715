/* The variables that tell a program about its job. Each is set or unset, so none leaks in from an enclosing job. */
#pragma once

#include "lib/base/env.h"
#include "lib/launch/binding.h"
#include "lib/launch/visibility.h"
#include "lib/model/job.h"

/* What is true on every node. This also clears all that the functions below would set. */
void environment_of_job(struct env *env, const Job *job, const JobSpec *spec, const char *cluster);

/* For a program of the site's that runs about a job. `node_alloc` is the node's part, or NULL on the controller. */
void environment_of_hook(struct env *env, const Job *job, const JobSpec *spec, const NodeAlloc *node_alloc,
                         const char *cluster, const char *context);

/* `above` is Launch.topology_address. */
void environment_of_switches(struct env *env, const char *above, bool are_blocks, const char *node);

void environment_of_batch(struct env *env, const Job *job, const struct visibility *view);

struct task_place {
    const Step *step;
    size_t step_node; /* index into step->node_allocs */
    uint32_t local_rank;
    const struct binding *binding;
    bool keep_job_counts; /* srun --preserve-env */
    const struct visibility *view;
};

void environment_of_task(struct env *env, const Job *job, const JobSpec *spec, const struct task_place *place);
