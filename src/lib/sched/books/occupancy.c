#include "lib/sched/books/occupancy.h"

/* FORCE:1 puts no two jobs on a CPU, and yet does not mind neighbours that share theirs. */
static bool shuns_sharers(const struct tenant *tenant)
{
    bool is_forced = tenant->partition && tenant->partition->oversubscription == OVERSUBSCRIBE_FORCE;
    return !tenant->terms.jobs_per_cpu && !is_forced;
}

static bool may_mix(const struct tenant *a, const struct tenant *b)
{
    return !(a->terms.jobs_per_cpu && shuns_sharers(b)) && !(b->terms.jobs_per_cpu && shuns_sharers(a));
}

uint64_t gpus_closed_by(const struct cluster *cluster, const struct node *node, GpuCompany company, uint64_t gpus)
{
    if (company != GPU_COMPANY__ANY_USER_IF_ENFORCED)
        return company == GPU_COMPANY__OWN_USER ? gpus : 0;
    EACH_BIT (gpu, gpus)
        if (gpu_is_enforced(cluster, &node->gpus[gpu]))
            gpus &= ~BIT(gpu);
    return gpus;
}

uint64_t tenant_closed_gpus(const struct cluster *cluster, const struct node *node, const struct tenant *own,
                            const struct tenant *other, const struct pool *held)
{
    uint64_t shared = 0;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        shared |= (uint64_t)(held->slices[gpu] != 0) << gpu;
    return gpus_closed_by(cluster, node, company_between(own, other->uid, other->terms.gpu_company), shared);
}

unsigned tenant_rules_between(const struct tenant *own, const struct tenant *other, bool other_has_cpus)
{
    unsigned rules = 0;
    if (own->uid != other->uid && (own->terms.keeps_out_users || other->terms.keeps_out_users))
        rules |= RULE_ONE_USER;
    if (company_between(own, other->uid, other->terms.gpu_company) > GPU_COMPANY__ANY_USER)
        rules |= RULE_GPU_COMPANY;
    if (!other_has_cpus)
        return rules;

    if (own->partition != other->partition)
        return may_mix(own, other) ? rules : rules | RULE_NO_MIXING;
    if (own->terms.max_node_cpus)
        rules |= RULE_NODE_CAP;
    if (own->terms.max_socket_cpus)
        rules |= RULE_SOCKET_CAP;
    return rules;
}

void occupancy_begin(struct occupancy *occupancy, const struct cluster *cluster, uint32_t node,
                     const struct tenant *own, unsigned rules, const struct pool *all)
{
    occupancy->pool = *all;
    occupancy->depth = 0;
    occupancy->cluster = cluster;
    occupancy->node = &cluster->nodes.items[node];
    occupancy->own = own;
    occupancy->rules = rules;
    occupancy->on_node = 0;

    /* Only as much is cleared as the node has, which is seldom more than a twentieth. */
    const struct topology *topology = occupancy->node->topology;
    memset(occupancy->counted, 0, topology->words * sizeof(*occupancy->counted));
    memset(occupancy->on_socket, 0, topology->socket_count * sizeof(*occupancy->on_socket));
    if (own->terms.jobs_per_cpu)
        memset(occupancy->loads, 0, occupancy->node->cpus * sizeof(*occupancy->loads));
}

static bool may_share_cpus(const struct occupancy *occupancy, const struct tenant *other)
{
    const struct partition *a = occupancy->own->partition;
    const struct partition *b = other->partition;
    if (!occupancy->own->terms.jobs_per_cpu || !other->terms.jobs_per_cpu || !a || !b)
        return false;
    if (!occupancy->cluster->settings.preemption.by_partition || a->tier == b->tier)
        return true;
    return (a->tier < b->tier ? a : b)->preempt_mode == PREEMPT_OFF;
}

static void add_load(struct occupancy *occupancy, const struct pool *held)
{
    uint32_t most = occupancy->depth ? occupancy->depth : occupancy->own->terms.jobs_per_cpu;
    for (size_t word = 0; word < occupancy->node->topology->words; word++) {
        EACH_BIT (bit, held->cpus[word] & occupancy->pool.cpus[word]) {
            size_t cpu = word * 64 + bit;
            if (++occupancy->loads[cpu] >= most)
                bits_drop(occupancy->pool.cpus, cpu);
        }
    }
}

static void count_against_caps(struct occupancy *occupancy, const struct pool *held)
{
    const struct topology *topology = occupancy->node->topology;
    for (size_t word = 0; word < topology->words; word++) {
        uint64_t added = held->cpus[word] & ~occupancy->counted[word];
        occupancy->counted[word] |= added;
        occupancy->on_node += count_bits(added);
        for (uint32_t i = 0; added && i < topology->zone_count; i++)
            occupancy->on_socket[topology->zones[i].socket] += count_bits(added & topology->zones[i].cpus[word]);
    }
}

void occupancy_add(struct occupancy *occupancy, const struct tenant *other, const struct pool *held)
{
    const struct node *node = occupancy->node;
    bool has_cpus = bits_count(held->cpus, node->topology->words) > 0;
    unsigned rules = occupancy->rules & tenant_rules_between(occupancy->own, other, has_cpus);
    if (rules & (RULE_ONE_USER | RULE_NO_MIXING))
        memset(occupancy->pool.cpus, 0, sizeof(occupancy->pool.cpus));
    if (rules & (RULE_NODE_CAP | RULE_SOCKET_CAP))
        count_against_caps(occupancy, held);
    if (rules & RULE_GPU_COMPANY)
        EACH_BIT (gpu, tenant_closed_gpus(occupancy->cluster, node, occupancy->own, other, held))
            occupancy->pool.slices[gpu] = 0;
    if (!may_share_cpus(occupancy, other)) {
        pool_remove_on(node, &occupancy->pool, held);
        return;
    }

    struct pool unshared = *held;
    memset(unshared.cpus, 0, sizeof(unshared.cpus));
    pool_remove_on(node, &occupancy->pool, &unshared);
    if (occupancy->depth || other->partition == occupancy->own->partition)
        add_load(occupancy, held);
}

/* How many more CPUs the partition's jobs may have. It is negative where they are over a cap, as a job that has overrun
 * can be together with the booking that follows it. */
struct headroom {
    int64_t on_node, on_socket[MAX_SOCKETS];
};

static int64_t left_under(const struct occupancy *occupancy, uint32_t configured, uint32_t used)
{
    return (int64_t)cpu_cap_on(occupancy->node, occupancy->own->partition->cpu_unit, configured) - used;
}

static struct headroom headroom_of(const struct occupancy *occupancy)
{
    const struct tenancy *terms = &occupancy->own->terms;
    uint32_t node_cap = occupancy->rules & RULE_NODE_CAP ? terms->max_node_cpus : 0;
    uint32_t socket_cap =
        occupancy->rules & RULE_SOCKET_CAP && node_has_sockets(occupancy->node) ? terms->max_socket_cpus : 0;
    /* Placement keeps the cap of a socket that is not in use, and can choose freely there. But a job that shares is
     * offered only the node's headroom, none of which may go on CPUs that it could not take. */
    bool trims_unused = node_cap && terms->jobs_per_cpu;
    struct headroom headroom = {.on_node = left_under(occupancy, node_cap, occupancy->on_node)};
    for (uint32_t socket = 0; socket < occupancy->node->topology->socket_count; socket++) {
        uint32_t used = occupancy->on_socket[socket];
        headroom.on_socket[socket] = left_under(occupancy, used || trims_unused ? socket_cap : 0, used);
    }
    return headroom;
}

static void trim_zone(const struct occupancy *occupancy, const struct zone *zone, struct headroom *headroom,
                      uint64_t *cpus)
{
    int64_t *on_socket = &headroom->on_socket[zone->socket];
    bool is_over = headroom->on_node < 0 || *on_socket < 0;
    for (size_t word = 0; word < occupancy->node->topology->words; word++) {
        uint64_t add_nothing = is_over ? 0 : occupancy->counted[word];
        EACH_BIT (bit, cpus[word] & zone->cpus[word] & ~add_nothing) {
            if (headroom->on_node > 0 && *on_socket > 0) {
                headroom->on_node--;
                --*on_socket;
            } else {
                cpus[word] &= ~BIT(bit);
            }
        }
    }
}

/* Drops the CPUs that there is no headroom for. Those that are kept for a GPU go first, since fewer jobs can use them.
 */
static void trim(const struct occupancy *occupancy, struct headroom headroom, uint64_t *cpus)
{
    const struct topology *topology = occupancy->node->topology;
    for (int kept = 0; kept <= 1; kept++)
        for (uint32_t i = 0; i < topology->zone_count; i++)
            if ((topology->zones[i].kept_for != 0) == kept)
                trim_zone(occupancy, &topology->zones[i], &headroom, cpus);
}

bool occupancy_has_cpus(const struct occupancy *occupancy, const struct pool *wanted)
{
    uint64_t cpus[CPU_WORDS];
    size_t words = occupancy->node->topology->words;
    memcpy(cpus, wanted->cpus, sizeof(cpus));
    if (occupancy->on_node)
        trim(occupancy, headroom_of(occupancy), cpus);
    return bits_in_common(cpus, occupancy->pool.cpus, words) == bits_count(wanted->cpus, words);
}

void occupancy_intersect(struct occupancy *occupancy, const struct occupancy *other)
{
    const struct topology *topology = occupancy->node->topology;
    pool_intersect_on(occupancy->node, &occupancy->pool, &other->pool);
    occupancy->on_node = MAX(occupancy->on_node, other->on_node);
    for (uint32_t socket = 0; socket < topology->socket_count; socket++)
        occupancy->on_socket[socket] = MAX(occupancy->on_socket[socket], other->on_socket[socket]);
    for (size_t word = 0; word < topology->words; word++)
        occupancy->counted[word] &= other->counted[word];
}

void occupancy_fill_pool(const struct occupancy *occupancy, struct pool *pool)
{
    *pool = occupancy->pool;
    if (occupancy->on_node) {
        struct headroom headroom = headroom_of(occupancy);
        /* Every CPU of such a job adds to the count, so placement can keep the node's cap and still choose freely. */
        if (!occupancy->own->terms.jobs_per_cpu && (occupancy->rules & RULE_NODE_CAP)) {
            headroom.on_node = UINT32_MAX;
            pool->capped_cpus = occupancy->on_node;
        }
        trim(occupancy, headroom, pool->cpus);
    }
    pool_recount_on(occupancy->node, pool);
}
