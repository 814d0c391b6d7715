/* Between a job's record and the scheduler's allocation.
 *
 * The record names nodes and devices, so that it outlasts a change of config. The scheduler numbers them. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "lib/sched/books/alloc.h"

NodeAlloc *node_alloc_from_part(const struct cluster *cluster, const struct part *part);
void job_record_alloc(const struct cluster *cluster, const struct alloc *alloc, Job *record);
/* Returns the name of a node of which it could not take all, or NULL. */
const char *alloc_from_node_allocs(const struct cluster *cluster, NodeAlloc *const *node_allocs, size_t count,
                                   const char *licenses, struct alloc *alloc);
/* When the scheduler should expect a running job's resources back. */
int64_t job_held_until(const Job *record);
/* Takes as much as the cluster has of the job's part. False, naming the node, if that is not all. */
bool alloc_from_job(const struct cluster *cluster, const struct job *job, struct alloc *alloc, const char **missing);
/* Tells the scheduler of a job that has processes already. */
void job_adopt_alloc(struct controller *controller, struct job *job);
/* Appends the jobs that have processes, in no order. */
void jobs_list_running(const struct controller *controller, struct job_set *jobs);
