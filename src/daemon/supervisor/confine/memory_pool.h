/* Keeping the jobs that named no amount of memory from taking what other jobs asked for.
 *
 * Such a job may use more than its share. All of them on a node draw on one pool, which is the node's memory less what
 * the other jobs there asked for. With no such other job the pool has no limit.
 *
 * The supervisors keep the accounts between them, in the node's directory `memory`. Each job has a file there while it
 * has processes, named asked.CGROUP or pooled.CGROUP, which holds "PID START SHARE_MB USED_MB" of its supervisor and
 * itself. Changes are made under a lock. A file whose supervisor has died counts for nothing. Supervisors of several
 * releases share these files and the signal below, so neither may change.
 *
 * With a memory cgroup, the pooled jobs lie below one group, which has the limit. A job that asked lowers it before it
 * starts. Without, each pooled job records its use every second. Either way, if the pool is too full then the job that
 * is furthest past its share loses its largest process. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/cgroup/cgroup.h"

/* From another job's supervisor: this job must give back memory. */
#define MEMORY_POOL_SIGNAL SIGUSR1

struct memory_pool;

/* `group` is the pool's, and is empty where there is no memory cgroup. `job_name` is that of the job's own cgroup, or
 * NULL on a node that confines nothing. Its strings are borrowed. */
struct memory_pool *memory_pool_new(const struct run *run, const struct cgroup *group, const char *job_name);
void memory_pool_free(struct memory_pool *pool);

/* Whether the job named no amount of memory, on a node where such jobs are held to what the others leave. */
bool memory_pool_has_job(const struct memory_pool *pool);
/* Enters the job in the accounts, before its cgroups are made. If it asked for memory, this waits until that is free.
 */
bool memory_pool_enter(struct memory_pool *pool, struct error *err);
/* Call when the job's processes and cgroups have gone. It may be called again. */
void memory_pool_leave(struct memory_pool *pool);
/* Sets the pool's limit again, in case a supervisor was killed before it could. */
void memory_pool_review(const struct memory_pool *pool);
/* Without a cgroup: records what the job uses, and returns whether it is the one that must give some back. */
bool memory_pool_is_overdrawn(struct memory_pool *pool, uint64_t used_mb);
