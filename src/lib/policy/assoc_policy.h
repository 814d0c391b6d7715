/* assoc_policy: all that follows from a job's association, QOS and partition.
 *
 * That is its limits, its part of the priority, and the rules by which it preempts and is preempted. It is worked out
 * once for each such triple and shared by the jobs, so two jobs are under the same rules if their pointers are equal.
 *
 * When the accounts or a partition change, it is brought up to date if that leaves every job's limits and charges as
 * they were. Otherwise it is retired: it stays as it is until policy_forget_retired(), and its jobs are to get another.
 */
#pragma once

#include "lib/policy/limits.h"

struct meters {
    struct meter **items;
    size_t count;
};

struct assoc_policy {
    const struct policy *policy;
    struct member *member;
    const Qos *qos, *partition_qos; /* the second may be NULL */
    const struct partition *partition;
    struct limits limits;
    uint32_t max_minutes, max_nodes; /* for one job; or UNLIMITED */
    double assoc_factor, partition_factor, qos_factor;
    enum preempt_mode preempt_mode; /* what is done to its jobs */
    uint32_t grace_s, exempt_s;
    bool preempts_any, reserves;
    bool is_retired;

    struct meters meters; /* to which its jobs are charged */
    struct arena arena;
};

/* A user who has no association is given one. The partition may be NULL. */
const struct assoc_policy *policy_assoc_policy(struct policy *policy, const JobSpec *spec,
                                               const struct partition *partition);

/* The one that policy_assoc_policy() would give, if that has been made; or NULL. */
const struct assoc_policy *policy_find_assoc_policy(const struct policy *policy, const JobSpec *spec,
                                                    const struct partition *partition);

/* Takes over `accounts`; or if that is NULL, takes up what has changed in the cluster's nodes and partitions. Jobs
 * may stay charged and counted, unless billing weights or the cluster's GPUs have changed. It takes time for each
 * association and each assoc_policy, and none for jobs. */
void policy_update(struct policy *policy, Accounts *accounts);

/* Whether either QOS has the flag. Both of these are false for NULL. */
bool assoc_policy_has_flag(const struct assoc_policy *assoc_policy, enum qos_flag flag);
bool assoc_policy_preempts(const struct assoc_policy *assoc_policy, const struct assoc_policy *victim);

/* Limits such as MaxSubmitJobs count the jobs that wait or run. List a job's counters, then add to them when the job
 * comes and subtract when it goes. */
void policy_list_submission_counters(const struct assoc_policy *assoc_policy, struct numbers *counters);
void policy_count_submitted(struct policy *policy, const struct numbers *counters, int change);
/* The limit that so many more jobs would break, or NULL. */
const struct limit *policy_submission_limit(const struct policy *policy, const struct assoc_policy *assoc_policy,
                                            size_t more);
