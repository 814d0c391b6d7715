/* Starting one task of a step, and its TaskEpilog. A task that cannot start says why on its standard error, and exits.
 */
#pragma once

#include "daemon/supervisor/steps/mpi/mpi.h"
#include "daemon/supervisor/steps/world.h"
#include "lib/launch/binding.h"

struct task {
    const struct job_spawner *spawner;
    const Step *step;
    struct world world;
    size_t index;             /* the task's, on this node */
    const StepLaunch *launch; /* NULL once srun has gone */
    const struct binding *binding;
    const struct cgroup *cgroup;
    struct streams *streams;
    struct mpi *mpi;
};

/* Returns its process, or -1 with errno set. */
pid_t task_start(const struct run *run, const struct task *task);
/* Returns its process, or 0 if there is none to run. */
pid_t task_start_epilog(const struct run *run, const struct task *task);
