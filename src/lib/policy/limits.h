/* limits: which of the limits of a job's QOS and associations bind it.
 *
 * For each kind of limit and each resource, the first that is set counts: the partition's QOS, the job's QOS, and then
 * the associations from the user's up. OverPartQOS swaps the first two. The group limits of associations all count.
 *
 * A limit that adds up several jobs has a counter. Its number is the same wherever the same jobs are added up, and the
 * scheduler keeps the sums. */
#pragma once

#include "lib/policy/policy.h"

#define NO_COUNTER UINT32_MAX

/* One limit, as it bears on the jobs of one association, QOS and partition. */
struct limit {
    const struct limit_kind *kind;
    const Limit *record;
    double most;                        /* infinite where another limit overrides this one, so that it only counts */
    uint32_t counter;                   /* NO_COUNTER for a limit on each job */
    struct tally *spent;                /* for a limit on past use */
    const char *reason, *title, *owner; /* "QOSMaxGRESPerUser", "MaxTRESPU", "QOS pair" */
    bool denies;                        /* a job that can never keep the limit is refused */
};

struct limits {
    struct limit *items;
    size_t count, capacity;
};

/* Whose limits are asked for. */
struct limit_subject {
    const struct member *member;
    const Qos *own_qos;                /* the job's, which is one of the next two */
    const Qos *first_qos, *second_qos; /* in the order in which they count; the second may be NULL */
    bool denies;                       /* DenyOnLimit */
};

/* The list is in the arena, and borrows nothing from the accounts. It is empty unless the site enforces limits. */
struct limits limits_gather(struct policy *policy, const struct limit_subject *subject, struct arena *arena);
bool limits_are_equal(const struct limits *a, const struct limits *b);

/* "MaxTRESPU gres/gpu=2 of QOS pair" */
void limit_describe(struct buf *out, const struct limit *limit);
