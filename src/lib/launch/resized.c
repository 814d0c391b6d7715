#include "lib/launch/resized.h"

#include "lib/launch/environment.h"

void environment_of_resized_job(struct env *env, const Job *job, const JobSpec *spec, const char *cluster)
{
    static const char *const names[] = {"SLURM_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NNODES", "SLURM_JOB_NUM_NODES",
                                        "SLURM_JOB_CPUS_PER_NODE"};
    SCOPED(env, whole);
    environment_of_job(&whole, job, spec, cluster);
    for (size_t i = 0; i < COUNT(names); i++)
        env_set_text(env, names[i], text_or(env_get(&whole, names[i]), ""));
}
