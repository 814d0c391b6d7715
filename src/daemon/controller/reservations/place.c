#include "daemon/controller/reservations/place.h"

#include <inttypes.h>

#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/reservations/recurrence.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/sched/sched.h"

/* Enough for one that recurs by the hour to meet one that recurs by the week. */
enum { MAX_REPEATS = 400 };

static bool meet_in_time(Reservation a, Reservation b)
{
    bool both_recur =
        reservation_repeat(&(Reservation){.flags = a.flags}) && reservation_repeat(&(Reservation){.flags = b.flags});
    for (size_t repeats = 0; repeats < MAX_REPEATS * (both_recur ? 1 : MAX_REPEATS); repeats++) {
        if (a.start_time < b.end_time && b.start_time < a.end_time)
            return true;
        if (!reservation_repeat(a.end_time < b.end_time ? &a : &b))
            return false;
    }
    return false;
}

static bool may_overlap(const Reservation *reservation)
{
    return reservation->flags & (RESERVATION_MAINT | RESERVATION_OVERLAP);
}

/* What keeps it from resources at its time. */
struct rival {
    const struct alloc *alloc;
    const char *reservation; /* NULL for a job */
    bool only_licenses;
};

struct rivals {
    struct rival *items;
    size_t count, capacity;
};

static void rivals_done(struct rivals *rivals)
{
    VEC_FREE(rivals);
}

static void list_rivals(const struct draft *draft, bool with_jobs, struct rivals *rivals)
{
    const struct controller *controller = draft->controller;
    const Reservation *next = draft->next;
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    for (size_t i = 0; i < reservations_all(controller)->n_list; i++) {
        const Reservation *other = reservations_all(controller)->list[i];
        if (other != draft->old && meet_in_time(*next, *other))
            VEC_PUSH(rivals, (struct rival){&sched_find_reservation(controller->sched, other->name)->alloc, other->name,
                                            may_overlap(next) || may_overlap(other)});
    }
    for (size_t i = 0; with_jobs && i < count; i++)
        if (allocs[i]->end > MAX(next->start_time, now_s(controller)) &&
            ((next->flags & RESERVATION_REPLACE) ||
             !(allocs[i]->reservation && streq(allocs[i]->reservation->name, next->name))))
            VEC_PUSH(rivals, (struct rival){allocs[i], NULL, may_overlap(next) && allocs[i]->reservation});
}

static void list_candidates(const struct draft *draft, struct numbers *nodes)
{
    const struct cluster *cluster = draft->controller->cluster;
    const struct partition *partition = cluster_find_partition(cluster, draft->next->partition);
    bool everywhere = !partition || (draft->all_nodes && !*draft->next->partition);
    VEC_EACH (name, &draft->nodes)
        VEC_PUSH(nodes, (uint32_t)cluster_find_node(cluster, *name));
    for (uint32_t i = 0;
         (draft->all_nodes || !draft->names_nodes) && i < (everywhere ? cluster->nodes.count : partition->node_count);
         i++)
        VEC_PUSH(nodes, everywhere ? i : partition->nodes[i]);
    numbers_sort_unique(nodes);
}

/* A reservation by count is placed as a job would be, so its GPUs are well linked and have cores near them. */
static bool describe_demand(const struct draft *draft, const struct partition *partition, struct demand *demand)
{
    const struct cluster *cluster = draft->controller->cluster;
    JobSpec spec = JOB_SPEC__INIT;
    spec.min_nodes = spec.max_nodes = draft->node_count;
    spec.ntasks = draft->core_count ? draft->core_count : draft->cpu_count;
    if (draft->counts_per_node)
        spec.ntasks *= MAX(draft->node_count, 1);
    spec.ntasks_per_core = draft->core_count > 0;
    spec.cpus_per_task = spec.ntasks > 0;
    *(draft->counts_per_node ? &spec.gpus_per_node : &spec.gpus) = (char *)text_or(draft->gpus, "");
    spec.exclusive = !spec.ntasks && !draft->gpus;
    spec.constraint = draft->next->features;
    spec.mem_basis = MEMORY_BASIS__PER_NODE;
    spec.mem_mb = 1;
    *demand = (struct demand){cluster, partition};
    if (!request_build(cluster, partition, &spec, &demand->request, draft->err))
        return false;
    demand->request.tenancy = (struct tenancy){0}; /* the partition's caps are on its jobs */
    return demand_find_nodes(demand, &spec, draft->err);
}

static bool place_among(const struct draft *draft, const struct demand *demand, bool with_jobs,
                        struct placement *placement)
{
    SCOPED(arena, arena);
    SCOPED(rivals, rivals);
    const struct controller *controller = draft->controller;
    size_t count = controller->cluster->nodes.count;
    struct pool *pools = ARENA_NEW(&arena, struct pool, count);
    bool *usable = ARENA_NEW(&arena, bool, count);
    for (uint32_t node = 0; node < count; node++) {
        pools[node] = *sched_serving_on(controller->sched, node);
        usable[node] = sched_is_usable(controller->sched, node);
    }
    list_rivals(draft, with_jobs, &rivals);
    VEC_EACH (rival, &rivals)
        for (size_t i = 0; !rival->only_licenses && i < rival->alloc->placement.count; i++)
            pool_remove(&pools[rival->alloc->placement.items[i].node], &rival->alloc->placement.items[i].pool);
    return place(demand, pools, usable, placement);
}

void reservation_add_whole_node(Reservation *reservation, const struct node *node)
{
    NodeAlloc *node_alloc = record_new(&node_alloc__descriptor);
    record_set_text(&node_alloc->node, node->name);
    RECORD_APPEND(reservation, node_allocs, node_alloc);
}

static bool choose_by_count(struct draft *draft, const struct numbers *nodes)
{
    const struct cluster *cluster = draft->controller->cluster;
    const struct job_defaults none = {MEMORY_NOT_SET, MEMORY_NOT_SET, MEMORY_NOT_SET, 0, 0, 0, ""};
    struct partition among = {.name = "reservation",
                              .nodes = nodes->items,
                              .node_count = nodes->count,
                              .max_time_min = UNLIMITED,
                              .max_nodes = UNLIMITED,
                              .defaults = none};
    SCOPED(demand, demand);
    SCOPED(placement, placement);
    if (!describe_demand(draft, &among, &demand))
        return false;
    if (!place_among(draft, &demand, true, &placement) &&
        !((draft->next->flags & RESERVATION_IGNORE_JOBS) && place_among(draft, &demand, false, &placement)))
        return place_among(draft, &demand, false, NULL)
                   ? REFUSE(draft->err, ERR_NODES_BUSY,
                            "running jobs will still have them; start later, or add Flags=IGNORE_JOBS")
                   : REFUSE(draft->err, ERR_NODE_CONFIG_UNAVAILABLE,
                            "the nodes that are in service and not reserved have too little");
    VEC_EACH (part, &placement) {
        part->tasks = 0;
        part->mem_mb = 0;
        if (draft->core_count || draft->cpu_count || draft->gpus)
            RECORD_APPEND(draft->next, node_allocs, node_alloc_from_part(cluster, part));
        else
            reservation_add_whole_node(draft->next, &cluster->nodes.items[part->node]);
    }
    return true;
}

static bool choose(struct draft *draft)
{
    Reservation *next = draft->next;
    SCOPED(numbers, nodes);
    bool by_count = draft_has_count(draft);
    if (!by_count && !draft->names_nodes && (draft->old || *next->licenses || !*next->partition))
        return draft->old || *next->licenses ||
               FAIL(draft->err, "CoreCnt, Nodes, NodeCnt, TRES, Licenses or PartitionName must be specified");
    while (next->n_node_allocs)
        record_free(next->node_allocs[--next->n_node_allocs]);
    list_candidates(draft, &nodes);
    if (draft->names_nodes && !draft->node_count && (draft->counts_per_node || draft->core_count >= nodes.count))
        draft->node_count = (uint32_t)nodes.count;
    if (by_count)
        return choose_by_count(draft, &nodes);
    VEC_EACH (node, &nodes)
        reservation_add_whole_node(next, &draft->controller->cluster->nodes.items[*node]);
    return nodes.count || *next->licenses || FAIL(draft->err, "The reservation would have no nodes");
}

bool draft_add_like(struct draft *draft, const NodeAlloc *model)
{
    SCOPED(numbers, nodes);
    SCOPED(numbers, own);
    for (size_t i = 0; i < draft->next->n_node_allocs; i++)
        VEC_PUSH(&own, (uint32_t)cluster_find_node(draft->controller->cluster, draft->next->node_allocs[i]->node));
    numbers_sort_unique(&own);
    list_candidates(draft, &nodes);
    size_t kept = 0;
    VEC_EACH (node, &nodes)
        if (!numbers_has(&own, *node))
            nodes.items[kept++] = *node;
    nodes.count = kept;

    const char *type = model->n_gpus ? model->gpus[0]->type : "";
    draft->node_count = 1;
    draft->cpu_count = (uint32_t)model->n_cpus;
    draft->gpus = model->n_gpus ? arena_printf(&draft->arena, "%s%s%zu", type, *type ? ":" : "", model->n_gpus) : NULL;
    return nodes.count && choose_by_count(draft, &nodes);
}

/* The node on which the two share a CPU or a GPU, or -1. */
static int find_clash(const struct alloc *own, const struct alloc *other)
{
    VEC_EACH (mine, &own->placement)
        VEC_EACH (theirs, &other->placement)
            if (mine->node == theirs->node &&
                (mine->pool.gpus & theirs->pool.gpus || bits_in_common(mine->pool.cpus, theirs->pool.cpus, CPU_WORDS)))
                return (int)mine->node;
    return -1;
}

static bool check_licenses(const struct draft *draft, const struct alloc *own, const struct rivals *rivals)
{
    const struct cluster *cluster = draft->controller->cluster;
    for (const struct license_want *want = own->licenses; want < own->licenses + MAX_LICENSE_KINDS && want->count;
         want++) {
        uint64_t taken = 0;
        VEC_EACH (rival, rivals)
            for (size_t i = 0; i < MAX_LICENSE_KINDS && (rival->reservation || !rival->alloc->reservation); i++)
                taken += rival->alloc->licenses[i].index == want->index ? rival->alloc->licenses[i].count : 0;
        if (taken + want->count > cluster->licenses.items[want->index].count)
            return FAIL_HINTED(draft->err, "Licenses currently unavailable",
                               "jobs and reservations will have %" PRIu64 " of the %" PRIu64 " %s licences", taken,
                               cluster->licenses.items[want->index].count, cluster->licenses.items[want->index].name);
    }
    return true;
}

static bool names_real_licenses(const struct draft *draft)
{
    struct request request = {0};
    return request_add_licenses(draft->controller->cluster, draft->next->licenses, &request, draft->err);
}

bool draft_place(struct draft *draft)
{
    const struct cluster *cluster = draft->controller->cluster;
    const Reservation *next = draft->next, *old = draft->old;
    SCOPED(alloc, own);
    SCOPED(rivals, rivals);
    if (!names_real_licenses(draft) || !choose(draft))
        return false;
    bool moves =
        !old || draft->names_nodes || next->start_time < old->start_time || !streq(next->licenses, old->licenses);
    reservation_to_alloc(cluster, next, &own);
    list_rivals(draft, moves && !(next->flags & RESERVATION_IGNORE_JOBS), &rivals);
    VEC_EACH (rival, &rivals) {
        int node = rival->only_licenses ? -1 : find_clash(&own, rival->alloc);
        if (node >= 0 && rival->reservation)
            return REFUSE(draft->err, ERR_RESERVATION_OVERLAP,
                          "reservation %s has %s at that time; Flags=OVERLAP allows it", rival->reservation,
                          cluster->nodes.items[node].name);
        if (node >= 0)
            return REFUSE(draft->err, ERR_NODES_BUSY,
                          "job %u may still be running on %s; start later, or add Flags=IGNORE_JOBS",
                          rival->alloc->job_id, cluster->nodes.items[node].name);
    }
    return check_licenses(draft, &own, &rivals);
}
