/* priority: Slurm's multifactor priority.
 *
 * A priority is the sum of three parts: the job's own points, which are fixed while it waits; its owner's, which all
 * jobs under one assoc_policy share; and its age. Ages grow in steps that are the same for every job, so waiting never
 * changes the order of equals. */
#pragma once

#include "lib/policy/assoc_policy.h"

/* A job's priority in one partition, apart from what changes while the job waits. */
struct priority_factors {
    const struct assoc_policy *assoc_policy;
    double size;   /* the job size factor, from 0 to 1 */
    double points; /* for its size, resources, site factor and nice */
};

struct priority_factors priority_factors_of(const struct assoc_policy *assoc_policy, const JobSpec *spec,
                                            const struct tres_list *asked, uint32_t minutes);
/* The priority of a job that has aged from `since`, which is 0 if the job does not age. At least 1. */
uint32_t priority_factors_priority(const struct priority_factors *priority_factors, int64_t since, int64_t now);
/* For the association, partition, QOS and fair share. */
double priority_owner_points(const struct assoc_policy *assoc_policy);
/* What a job would have gained by ageing from 1970 until then, if age had no ceiling. */
double priority_age_points(const struct priority_rules *rules, int64_t time);
/* priority_factors_priority(), given the job's own points together with its owner's. */
uint32_t priority_sum(const struct priority_rules *rules, double points, int64_t since, int64_t now);

/* priority_sum() adds this, so that a sum that should be whole does not lose a point to rounding. */
#define PRIORITY_ROUNDING 1e-6

static inline uint32_t priority_of_points(double points)
{
    return (uint32_t)MAX(1, MIN(points, UINT32_MAX));
}

/* Among jobs with equal factors, a higher number goes first. */
uint32_t priority_seniority(const struct priority_rules *rules, int64_t since);
/* When time alone next changes priorities, or NEVER. */
int64_t priority_next_change(const struct priority_rules *rules, int64_t now);

/* For sprio. Makes a list, on the heap, of the weights that are not 0. */
void priority_list_weights(const struct priority_rules *rules, Factor ***weights, size_t *count);
/* Appends each factor that has a weight to a heap record. */
void priority_factors_list(const struct priority_factors *priority_factors, const struct tres_list *asked,
                           int64_t since, int64_t now, JobPriority *priority);
