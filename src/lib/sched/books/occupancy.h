/* occupancy: what the jobs on one node leave to one more, where counting resources does not settle that.
 *
 * These are the rules of who may share a node with whom:
 *
 *   - A job that keeps out other users is never on a node with theirs, even while one of them is suspended.
 *   - Jobs that share CPUs are not on a node with another partition's that do not, unless that has FORCE:1.
 *   - A CPU takes several jobs only if all of them share, and only so many of each partition. Jobs of two partitions
 *     do not share one if either may preempt the other. Memory, GPUs and other resources are never shared.
 *   - Two users' jobs have parts of one GPU only if both allow that there (GpuSharing).
 *   - A partition's jobs have at most so many of a node's CPUs, and of each socket's. A shared CPU counts once.
 *
 * The first two, and that on GPUs, hold both ways. So a job that keeps clear of a booking never puts that booking in
 * the wrong.
 *
 * The caller says which jobs are there. This module knows nothing of time. */
#pragma once

#include "lib/model/tenancy.h"
#include "lib/sched/place/pool.h"

/* A job as its neighbours see it. Zeroed means one that has CPUs of its own, and asks no more. */
struct tenant {
    const struct partition *partition; /* NULL if that has gone */
    uint32_t uid;
    struct tenancy terms;
};

/* Those that can be left out of account, to learn which of them is in the way. */
enum tenancy_rule {
    RULE_ONE_USER = 1 << 0,
    RULE_NO_MIXING = 1 << 1,
    RULE_NODE_CAP = 1 << 2,
    RULE_SOCKET_CAP = 1 << 3,
    RULE_GPU_COMPANY = 1 << 4,
    ALL_TENANCY_RULES = (1 << 5) - 1,
    RULES_OF_USERS = RULE_ONE_USER | RULE_GPU_COMPANY,
};

/* Whether the job's terms bear on the others on its nodes. */
static inline bool tenant_binds_others(const struct tenant *tenant)
{
    return tenant->terms.jobs_per_cpu || tenant->terms.keeps_out_users;
}

static inline bool tenant_has_terms(const struct tenant *tenant)
{
    return tenant_binds_others(tenant) || tenant->terms.max_node_cpus || tenant->terms.max_socket_cpus;
}

/* The rules by which `other`, on the same node, bears on `own`. A suspended job may have no CPUs. */
unsigned tenant_rules_between(const struct tenant *own, const struct tenant *other, bool other_has_cpus);

/* The stricter terms of the two, if they are different users' and both have parts of GPUs. */
static inline GpuCompany company_between(const struct tenant *own, uint32_t uid, GpuCompany company)
{
    return own->uid != uid && own->terms.gpu_company && company ? MAX(own->terms.gpu_company, company)
                                                                : GPU_COMPANY__NO_PART;
}

/* Those of `gpus` on which such terms do not let two jobs meet. */
uint64_t gpus_closed_by(const struct cluster *cluster, const struct node *node, GpuCompany company, uint64_t gpus);
/* The GPUs of `held` that RULE_GPU_COMPANY closes to `own`. */
uint64_t tenant_closed_gpus(const struct cluster *cluster, const struct node *node, const struct tenant *own,
                            const struct tenant *other, const struct pool *held);

struct occupancy {
    struct pool pool; /* what is left, with no regard to the caps, and with its CPUs not counted */
    /* Unless this is 0, a CPU is taken once it has so many jobs of any partition. The caller may set it at first. */
    uint32_t depth;

    /* The rest is this module's. */
    const struct cluster *cluster;
    const struct node *node;
    const struct tenant *own;
    unsigned rules;
    uint64_t counted[CPU_WORDS]; /* the CPUs that count against the partition's caps already */
    uint32_t on_node, on_socket[MAX_SOCKETS];
    uint16_t loads[NODE_MAX_CPUS];
};

/* `all` is what there is on the node if no job is. */
void occupancy_begin(struct occupancy *occupancy, const struct cluster *cluster, uint32_t node,
                     const struct tenant *own, unsigned rules, const struct pool *all);
/* `held` is what the other job keeps from others there. */
void occupancy_add(struct occupancy *occupancy, const struct tenant *other, const struct pool *held);

/* Whether the job may have those very CPUs. */
bool occupancy_has_cpus(const struct occupancy *occupancy, const struct pool *wanted);
/* Keeps only what `other`, the same node at another time, leaves too. After that it is good only for the next call. */
void occupancy_intersect(struct occupancy *occupancy, const struct occupancy *other);
/* A pool of which placement can take nothing that breaks a rule. */
void occupancy_fill_pool(const struct occupancy *occupancy, struct pool *pool);
