/* Holding a job to the devices, CPUs, memory and process ids that it was given.
 *
 * The job has a cgroup with these below it: `batch` for the script, `step.N` for each step, `mps` for its MPS daemon,
 * and `extern` for what is in no step, such as a login. Names are fixed before anything is made, so that READY can
 * record them. On an emulated node, or without root, every cgroup here is empty and making it does nothing. */
#pragma once

#include "daemon/supervisor/confine/memory_pool.h"
#include "lib/base/poller.h"
#include "lib/launch/visibility.h"

struct confine;

/* Where the agent has found that cgroups can be made. */
struct cgroup confine_base(const CgroupBases *bases);

struct confine *confine_new(const struct run *run);
void confine_free(struct confine *confine);

const struct cgroup *confine_job_cgroup(const struct confine *confine);
/* The name of the job's cgroup, or "". */
const char *confine_job_name(const struct confine *confine);
/* The same for a step's, from the job's down. */
const char *confine_step_name(struct arena *arena, const struct confine *confine, uint32_t step_id);
/* The one of its directories that has its limits on GPUs' memory, or "". The probe removes that one. */
const char *confine_limited_cgroup(const struct confine *confine);
struct memory_pool *confine_memory_pool(const struct confine *confine);

/* Only its directories, for the probe to set limits on. The next function does that too, if it has not been done. */
bool confine_make_bare_job(struct confine *confine, struct error *err);
bool confine_make_job(struct confine *confine, struct error *err);
/* These three set `cgroup`, with names from the arena, even if they fail: what they did make must be removed. */
bool confine_make_batch(const struct confine *confine, struct arena *arena, struct cgroup *cgroup, struct error *err);
bool confine_make_mps(const struct confine *confine, struct arena *arena, struct cgroup *cgroup, struct error *err);
bool confine_make_step(const struct confine *confine, uint32_t step_id, const StepAlloc *part, uint64_t gpus,
                       struct arena *arena, struct cgroup *cgroup, struct error *err);
/* Makes it the first time. NULL if that fails. */
const struct cgroup *confine_make_extern(struct confine *confine, struct error *err);
/* Appends the processes in `extern`. */
void confine_list_extern(const struct confine *confine, struct numbers *pids);
/* False while processes are in the way, which it kills. */
bool confine_remove_job(struct confine *confine);
/* Call after that, once the probe has had its turn: the pool's cgroup can go only after the limited one. */
void confine_note_limits_lifted(struct confine *confine);

/* A device file that is missing cannot be denied, but a driver may make it later. These two keep looking. */
void confine_watch(const struct confine *confine, struct poller *poller);
bool confine_deny_new_devices(struct confine *confine, struct error *err);

/* For a process that has been given these of the node allocation's GPUs. */
struct visibility confine_visibility(const struct confine *confine, uint64_t gpus);
/* From now on, processes are pointed at the MPS daemon whose pipes are there. */
void confine_set_mps_dir(struct confine *confine, const char *dir);
/* The limits on RAM that the site's settings give; 0 for none. */
uint64_t confine_job_limit_mb(const struct confine *confine);
uint64_t confine_step_limit_mb(const struct confine *confine, const StepAlloc *part);
/* Binds this process to some of the node allocation's CPUs, or to all if `cpus` is NULL. */
void confine_bind_self(const struct confine *confine, const uint64_t *cpus);
