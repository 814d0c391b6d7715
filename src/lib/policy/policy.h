/* policy: the site's accounts, indexed, with what each association and QOS has used.
 *
 * This is the state on which the other modules of lib/policy work. admission says whether a job may use an account,
 * assoc_policy what then binds the job, charge what the job costs, and fair_share and priority how it ranks. Like the
 * scheduler, they are all pure. Times are seconds since 1970.
 *
 * Meters last as long as the policy. Everything else that it hands out lasts until the next policy_reset(), or
 * until it has been retired by policy_update() and forgotten. */
#pragma once

#include "lib/policy/meter.h"
#include "lib/policy/tree.h"

/* An association's place in the fair-share tree. */
struct member {
    const Association *record;
    struct member *parent;
    struct meter *meter;
    bool is_retired; /* its association has been deleted */

    /* Set by policy_rank(). The first four are as sshare shows them. */
    double shares, effective_usage, level, fair_share;
    VEC(struct member *) children;
    double usage;

    double weighed_fair_share; /* that priorities go by; set by policy_adopt_ranks() */
    bool is_weighed;
};

struct assoc_policies {
    struct assoc_policy **items;
    size_t count, capacity;
};

struct policy {
    const struct cluster *cluster;
    struct tree tree; /* owns its record */
    bool gained_user; /* so the accounts differ from those that are stored */

    struct map meters;         /* by name */
    VEC(struct meter *) dirty; /* the meters that differ from what is stored */

    /* policy_reset() empties all that follows. */
    struct arena arena;
    struct map members;            /* by association id */
    VEC(struct member *) in_order; /* each after its parent */
    struct map assoc_policies;     /* assoc_policy.c's cache */
    void (*free_assoc_policy)(void *assoc_policy);
    struct map counters;      /* the number of each limit counter, by its limit and whose jobs it adds up */
    struct numbers submitted; /* for each limit counter, the jobs that wait or run */
    bool has_new_points;      /* an assoc_policy has been changed, or made for a member not yet weighed */
    struct tres_list totals, *partition_totals;
    size_t divided_gpus[SHARING_PART]; /* how many the site has divided into shards, and for MPS */
    uint32_t max_assoc_priority, max_qos_priority, max_job_factor;

    /* What jobs may still point to. */
    struct assoc_policies retired_assoc_policies;
    VEC(struct member *) retired_members;
    VEC(Accounts *) retired_accounts;
};

/* Takes over the accounts. */
struct policy *policy_new(Accounts *accounts);
void policy_free(struct policy *policy);
/* Call before any other use, and when the cluster has changed. Takes over `accounts`, unless that is NULL. No job may
 * be charged or counted just then. */
void policy_reset(struct policy *policy, const struct cluster *cluster, Accounts *accounts);

/* The first half of policy_update(): retires the old accounts and the members that the new ones lack. */
void policy_take_accounts(struct policy *policy, Accounts *accounts);
void policy_forget_retired(struct policy *policy);

/* These three make the member or the meter if there is none. A member's parent must have been made first. */
struct member *policy_member(struct policy *policy, const Association *association);
struct meter *policy_meter(struct policy *policy, const char *name);
struct meter *policy_qos_meter(struct policy *policy, const Qos *qos);

void policy_load_meter(struct policy *policy, const Meter *record);
void policy_clear_meter(struct policy *policy, struct meter *meter, double now);
/* Puts the meter on the list of those that are to be stored. */
void policy_mark_dirty(struct policy *policy, struct meter *meter);
