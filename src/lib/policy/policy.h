/* The site's rules as they bear on jobs: whose a job is, what limits it, how it ranks and whom it may preempt.
 * Like the scheduler, it is pure. Times are seconds since 1970. */
#pragma once

#include "lib/policy/meter.h"
#include "lib/policy/tree.h"

/* An association's share of the cluster. */
struct member {
    const Association *record;
    struct member *parent;
    struct meter *meter;
    double shares, effective_usage, level, fair_share; /* as sshare shows them */
    /* fair_share.c's. */
    VEC(struct member *) children;
    double usage;
};

/* One limit, as it bears on one standing. */
struct limit {
    const struct limit_kind *kind;
    const Limit *record;
    double most;         /* infinite where another limit overrides it, so that it only counts */
    uint32_t counter;    /* shared by the caps that add up the same jobs; NO_COUNTER for a limit on each job */
    struct tally *spent; /* for a limit on past use */
    const char *reason, *title, *owner; /* "QOSMaxGRESPerUser", "MaxTRESPU", "QOS pair" */
    bool denies;                        /* a job that can never keep it is refused */
};

#define NO_COUNTER UINT32_MAX

/* All that follows from a job's association, QOS and partition. Shared, and valid until policy_reset(). */
struct assoc_policy {
    const struct policy *policy;
    struct member *member;
    const Qos *qos, *partition_qos; /* the second may be NULL */
    const struct partition *partition;
    VEC(struct limit) limits;
    uint32_t max_minutes, max_nodes; /* for one job; or UNLIMITED */
    double assoc_factor, partition_factor, qos_factor;
    enum preempt_mode preempt_mode; /* what is done to its jobs */
    uint32_t grace_s, exempt_s;
    bool preempts_any, reserves;
};

struct policy {
    const struct cluster *cluster;
    struct tree tree; /* owns its record */
    struct arena arena;
    struct map meters, members, assoc_policies, counters;
    VEC(struct member *) in_order; /* each after its parent */
    VEC(struct meter *) dirty;
    struct numbers submitted; /* for each gauge */
    struct tres_list totals, *partition_totals;
    uint32_t max_assoc_priority, max_qos_priority, max_job_factor;
    bool gained_user; /* so the accounts differ from those that are stored */
};

/* Takes over the accounts. */
struct policy *policy_new(Accounts *accounts);
void policy_free(struct policy *policy);
/* Call before any other use, and when the cluster has changed. Takes over `accounts`, unless that is NULL. No job may
 * be charged or counted just then. */
void policy_reset(struct policy *policy, const struct cluster *cluster, Accounts *accounts);

/* ---- Use ---- */

struct meter *policy_meter(struct policy *policy, const char *name);
void policy_load_meter(struct policy *policy, const Meter *record);
void policy_clear_meter(struct policy *policy, struct meter *meter, double now);
/* A job begins to use these, or with a `sign` of -1 it stopped at `when`, which may have been passed. */
void policy_charge(struct policy *policy, const struct assoc_policy *assoc_policy, const struct tres_list *used,
                   int sign, double when);

/* ---- standing.c ---- */

/* Whether the spec's user may use its account and QOS in the partition. None, or the reason for a job to wait. */
Reason policy_admits(const struct policy *policy, const JobSpec *spec, const struct partition *partition,
                     struct error *err);
/* Names the account and QOS that a heap record left to the defaults. */
void policy_fill_defaults(const struct policy *policy, JobSpec *spec, const struct partition *partition);
/* NULL if the user has none there, or none that an administrator made. "" is the user's default account. */
const Association *policy_association(const struct policy *policy, const char *user, const char *account,
                                      const char *partition);
/* A user who has no association is given one. The partition may be NULL. */
const struct assoc_policy *policy_assoc_policy(struct policy *policy, const JobSpec *spec,
                                               const struct partition *partition);
bool assoc_policy_has_flag(const struct assoc_policy *assoc_policy, enum qos_flag flag);
bool assoc_policy_preempts(const struct assoc_policy *assoc_policy, const struct assoc_policy *victim);

/* ---- caps.c ---- */

void limits_gather(struct policy *policy, struct assoc_policy *assoc_policy, const char *user);
/* Counts jobs that wait or run. */
void policy_list_submission_counters(const struct assoc_policy *assoc_policy, struct numbers *counters);
void policy_count_submitted(struct policy *policy, const struct numbers *counters, int change);
/* The limit that so many more would break, or NULL. */
const struct limit *policy_submission_limit(const struct policy *policy, const struct assoc_policy *assoc_policy,
                                            size_t more);
/* "MaxTRESPU gres/gpu=2 of QOS pair" */
void limit_describe(struct buf *out, const struct limit *limit);

/* ---- fair_share.c ---- */

bool priority_uses_tree(const struct priority_rules *rules);
void policy_rank(struct policy *policy, double now);

/* ---- priority.c ---- */

/* A job's priority in one partition, apart from what changes while it waits. */
struct priority_factors {
    const struct assoc_policy *assoc_policy;
    double size, points;
};

struct priority_factors priority_factors_of(const struct assoc_policy *assoc_policy, const JobSpec *spec,
                                            const struct tres_list *asked, uint32_t minutes);
uint32_t priority_factors_priority(const struct priority_factors *priority_factors, int64_t since, int64_t now);
/* Among jobs of equal merits, a higher number goes first. */
uint32_t priority_seniority(const struct priority_rules *rules, int64_t since);
/* When priorities next change of themselves. */
int64_t priority_next_change(const struct priority_rules *rules, int64_t now);
/* Makes a list, on the heap, of the weights that are not 0. */
void priority_list_weights(const struct priority_rules *rules, Factor ***weights, size_t *count);
/* Appends each term that has a weight to a heap record. */
void priority_factors_list(const struct priority_factors *priority_factors, const struct tres_list *asked,
                           int64_t since, int64_t now, JobPriority *priority);

/* ---- For the files above ---- */

struct member *policy_member(struct policy *policy, const Association *association);
