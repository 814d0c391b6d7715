/* filter: whether a job is among those that a command asked for.
 *
 * The controller and the store both use these rules, so squeue and sacct choose alike. A part of the filter that is
 * empty matches every job. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/model/job.h"

/* A plain id matches every task of the array that has it. */
bool job_ref_matches(const JobRef *ref, const Job *job);

/* Refuses a node that the cluster lacks: an empty answer would be taken for "no job runs there". */
bool filter_check_nodes(const JobFilter *filter, const struct cluster *cluster, struct error *err);
bool filter_has_user(const JobFilter *filter, uint32_t uid);
bool filter_has_node(const JobFilter *filter, const char *node);
bool filter_has_node_of_step(const JobFilter *filter, const Step *step);
bool filter_has_state(const JobFilter *filter, JobState state);
/* Checks all but `jobs` and `states`, whose meaning depends on the command. */
bool filter_matches(const JobFilter *filter, const Job *job, const JobSpec *spec);
/* The same, but names match in any case, as in Slurm's database, and nodes that the job gave back count too. */
bool filter_matches_in_history(const JobFilter *filter, const Job *job, const JobSpec *spec);
/* For a job in memory, whose shown state may not be its stored one. */
bool filter_has_state_of(const JobFilter *filter, const Job *job);
