/* priority: Slurm's multifactor priority.
 *
 * Most of a job's priority is fixed while it waits, and is summed once into its priority_factors. Only age and fair
 * share change. Ages grow in steps that are the same for every job, so waiting never changes the order of equals. */
#pragma once

#include "lib/policy/assoc_policy.h"

/* A job's priority in one partition, apart from what changes while the job waits. */
struct priority_factors {
    const struct assoc_policy *assoc_policy;
    double size;   /* the job size factor, from 0 to 1 */
    double points; /* the weighted sum of the fixed factors */
};

struct priority_factors priority_factors_of(const struct assoc_policy *assoc_policy, const JobSpec *spec,
                                            const struct tres_list *asked, uint32_t minutes);
/* The priority of a job that has aged from `since`, which is 0 if the job does not age. At least 1. */
uint32_t priority_factors_priority(const struct priority_factors *priority_factors, int64_t since, int64_t now);
/* Among jobs with equal factors, a higher number goes first. */
uint32_t priority_seniority(const struct priority_rules *rules, int64_t since);
/* When time alone next changes priorities, or NEVER. */
int64_t priority_next_change(const struct priority_rules *rules, int64_t now);

/* For sprio. Makes a list, on the heap, of the weights that are not 0. */
void priority_list_weights(const struct priority_rules *rules, Factor ***weights, size_t *count);
/* Appends each factor that has a weight to a heap record. */
void priority_factors_list(const struct priority_factors *priority_factors, const struct tres_list *asked,
                           int64_t since, int64_t now, JobPriority *priority);
