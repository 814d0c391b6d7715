#include "lib/explain/resources.h"

#include <inttypes.h>

#include "lib/explain/origins.h"
#include "lib/explain/words.h"
#include "lib/sched/books/limit_uses.h"
#include "lib/sched/place/slices.h"

enum { EVERYTHING = BIT(RESOURCES) - 1 };

void study_license(struct study *study, const struct license_want *want)
{
    SCOPED(shortfall, shortfall);
    SCOPED(buf, text);
    SCOPED(numbers, ids);
    const struct license *license = &study->cluster->licenses.items[want->index];
    uint64_t used = sched_licenses_used(study->inquiry->sched, want->index),
             free = sched_licenses_free(study->inquiry->sched, study->shape, want->index, study->inquiry->now);
    size_t running;
    const struct alloc *const *allocs = sched_allocs(study->inquiry->sched, &running);
    if (want->count <= free)
        return;
    shortfall.now = study->inquiry->now;
    for (size_t i = 0; i < running; i++)
        for (size_t j = 0; j < MAX_LICENSE_KINDS && allocs[i]->licenses[j].count; j++)
            if (allocs[i]->licenses[j].index == want->index)
                VEC_PUSH(&shortfall.holders[RESOURCE_GRES], holder_of(study->inquiry, allocs[i], &shortfall.arena));
    buf_printf(&text, "the cluster has %" PRIu64 " of %" PRIu64 " %s licences free", free, want->count, license->name);
    buf_puts(&text, used + free + license->withheld < license->count ? ", given its reservations" : "");
    if (license->withheld)
        buf_printf(&text, ", since %" PRIu64 " are in use outside it (LastConsumed)", license->withheld);
    shortfall_format_holders(&text, &shortfall, RESOURCE_GRES, "the rest");
    shortfall_list_holders(&shortfall, RESOURCE_GRES, &ids);
    shortfall_list_holders(&shortfall, RESOURCE_GRES, &study->named);
    explain_blocker(study->explanation, "licenses", &ids, "%s", text.data);
}

void study_channels(struct study *study)
{
    SCOPED(shortfall, shortfall);
    SCOPED(buf, text);
    SCOPED(numbers, ids);
    const struct inquiry *inquiry = study->inquiry;
    const struct request *request = &study->demand->request;
    if (!study->cluster->settings.imex)
        return;
    size_t running;
    const struct alloc *const *allocs = sched_allocs(inquiry->sched, &running);
    uint32_t all = study->cluster->settings.imex_channel_count - 1;
    uint32_t free = all;
    for (size_t i = 0; i < running; i++)
        free -= MIN(free, (uint32_t)alloc_use_of(allocs[i], COUNTER_OF_CHANNELS));
    /* How many nodes it needs may show only when it is placed. */
    if (request_channels_on(request, request->min_nodes) <= free && sched_why(inquiry->job) != REASON__ImexChannels)
        return;

    shortfall.now = inquiry->now;
    for (size_t i = 0; i < running; i++)
        if (allocs[i]->channels)
            VEC_PUSH(&shortfall.holders[RESOURCE_GRES], holder_of(inquiry, allocs[i], &shortfall.arena));
    buf_printf(&text, "it needs an IMEX channel%s, and %u of the cluster's %u %s free",
               request->nodes_per_channel ? " for each segment" : "", free, all, free == 1 ? "is" : "are");
    shortfall_format_holders(&text, &shortfall, RESOURCE_GRES, "the rest");
    shortfall_list_holders(&shortfall, RESOURCE_GRES, &ids);
    shortfall_list_holders(&shortfall, RESOURCE_GRES, &study->named);
    explain_blocker(study->explanation, "imex_channels", &ids, "%s", text.data);
}

/* What would be free if no job had any of some resources. */
static struct pool lifted(const struct study *study, uint32_t node, unsigned resources)
{
    const struct pool *all = &study->serving[node];
    struct pool pool = study->free[node];
    if (resources & BIT(RESOURCE_GPUS)) {
        pool.gpus = all->gpus;
        memcpy(pool.slices, all->slices, sizeof(pool.slices));
    }
    if (resources & BIT(RESOURCE_CPUS)) {
        pool.cpu_count = all->cpu_count;
        memcpy(pool.cpus, all->cpus, sizeof(pool.cpus));
    }
    if (resources & BIT(RESOURCE_MEMORY))
        pool.mem_mb = all->mem_mb;
    if (resources & BIT(RESOURCE_GRES))
        memcpy(pool.counted, all->counted, sizeof(pool.counted));
    return pool;
}

/* The resources of every smallest set that would do. Going up in number, each set comes after its parts. */
static unsigned find_short(struct study *study, const struct demand *demand)
{
    unsigned enough = 0, all = 0; /* the first has a bit for each set */
    for (unsigned set = 0; set <= EVERYTHING; set++) {
        bool part_will_do = false;
        EACH_BIT (other, enough)
            part_will_do |= (other & set) == other;
        for (uint32_t node = 0; !part_will_do && node < study->cluster->nodes.count; node++)
            study->trial[node] = lifted(study, node, set);
        if (!part_will_do && place(demand, study->trial, study->usable, NULL)) {
            enough |= 1U << set;
            all |= set;
        }
    }
    return all;
}

/* The most that one node has to take, where the job is spread as on an empty cluster and the node can take that. */
static struct portion portion_on(const struct study *study, uint32_t node)
{
    const struct request *request = &study->demand->request;
    struct portion portion = {.tasks = shape_smallest(study->shape)->most_tasks,
                              .job_gpus =
                                  (uint32_t)divide_up(request->job_gpus.count, shape_smallest(study->shape)->nodes)};
    return study_check(study, node, &study->serving[node], portion) ? least_portion(request) : portion;
}

static uint32_t type_wanted(const struct request *request)
{
    if (request->node_gpus[1].count)
        return 0;
    return MAX(MAX(request->node_gpus[0].type, request->group_gpus.type),
               MAX(request->job_gpus.type, request->slices.type));
}

static enum gpu_unit gpu_unit_of(const struct request *request)
{
    static const enum gpu_unit units[] = {
        [SHARING_NONE] = IN_GPUS, [SHARING_SHARD] = IN_SHARDS, [SHARING_MPS] = IN_MPS};
    if (request->slices.sharing != SHARING_PART)
        return units[request->slices.sharing];
    return request->slices.billionths ? IN_BILLIONTHS : IN_MEGABYTES;
}

static void count_part(const struct fit *fit, struct node_view *view)
{
    bool is_by_memory = gpu_unit_of(fit->request) == IN_MEGABYTES;
    uint64_t least = UINT64_MAX, open = fit_open_gpus(fit);
    EACH_BIT (index, fit_divisible_gpus(fit)) {
        const struct gpu *gpu = &fit->node->gpus[index];
        uint32_t slices = open & BIT(index) ? fit->free->slices[index] : 0;
        uint64_t free = is_by_memory ? amount_in(slices, gpu->bookable_mb) : slices;
        view->free[RESOURCE_GPUS] = MAX(view->free[RESOURCE_GPUS], free);
        least = MIN(least, request_part_of(fit->request, gpu));
    }
    view->need[RESOURCE_GPUS] = is_by_memory ? fit->request->gpu_mem_mb : MIN(least, WHOLE_GPU);
}

static void count_gpus(const struct fit *fit, struct portion portion, struct node_view *view)
{
    const struct slice_want *slices = &fit->request->slices;
    uint64_t gpus = fit_gpus_of_type(fit, type_wanted(fit->request));
    if (slices->sharing == SHARING_PART) {
        count_part(fit, view);
        return;
    }
    view->need[RESOURCE_GPUS] = request_gpus_on_node(fit->request, portion.tasks) + portion.job_gpus;
    view->free[RESOURCE_GPUS] = count_bits(gpus & pool_whole_gpus(fit->free, fit->node));
    if (!slices->sharing)
        return;
    view->need[RESOURCE_GPUS] = MAX(slices->per_node, (uint64_t)slices->per_task * portion.tasks);
    view->free[RESOURCE_GPUS] = 0;
    EACH_BIT (gpu, gpus & fit->free->gpus)
        view->free[RESOURCE_GPUS] = slices->split ? view->free[RESOURCE_GPUS] + fit_free_units(fit, (uint32_t)gpu)
                                                  : MAX(view->free[RESOURCE_GPUS], fit_free_units(fit, (uint32_t)gpu));
}

static void count_gres(const struct fit *fit, struct portion portion, struct node_view *view, const char **name)
{
    const struct counted_want *wants = fit->request->counted;
    for (const struct counted_want *want = wants; want < wants + MAX_COUNTED_KINDS && want->kinds; want++) {
        uint64_t free = 0, need = MAX(want->per_node, want->per_task * portion.tasks);
        EACH_BIT (kind, want->kinds)
            free += fit->free->counted[kind];
        if (free >= need && view->need[RESOURCE_GRES])
            continue;
        view->need[RESOURCE_GRES] = need;
        view->free[RESOURCE_GRES] = free;
        if (free < need || !*name)
            *name = fit->cluster->counted_kinds.items[lowest_bit(want->kinds)].name;
    }
}

static struct node_view view_node(const struct study *study, uint32_t index, struct shortfall *shortfall)
{
    const struct node *node = &study->cluster->nodes.items[index];
    struct fit fit = demand_fit(study->demand, index, &study->free[index]);
    struct portion portion = portion_on(study, index);
    struct node_view view = {.name = node->name, .counts_cores = node->cpus_per_core == 1 && node_has_sockets(node)};
    struct pool in_service = *sched_free_on(study->inquiry->sched, index);
    in_service.gpus &= study->whole[index].gpus;
    struct fit fit_in_service = demand_fit(study->demand, index, &in_service);
    count_gpus(&fit_in_service, portion, &view);
    count_gres(&fit, portion, &view, &shortfall->gres_name);
    view.need[RESOURCE_CPUS] = fit_cpus(&fit, portion);
    view.free[RESOURCE_CPUS] = fit.free->cpu_count;
    view.need[RESOURCE_MEMORY] = fit_memory_mb(&fit, portion);
    view.free[RESOURCE_MEMORY] = fit.free->mem_mb;
    for (enum resource resource = 0; resource < RESOURCES; resource++) {
        struct pool pool = lifted(study, index, EVERYTHING & ~BIT(resource));
        view.lacks |= study_check(study, index, &pool, portion) ? BIT(resource) : 0;
    }
    return view;
}

static unsigned resources_held(const struct study *study, const struct alloc *alloc, const struct part *part)
{
    const struct request *request = &study->demand->request;
    struct fit fit = demand_fit(study->demand, part->node, NULL);
    const struct pool *within = &study->whole[part->node];
    bool has_cpus = !alloc->lends_cpus && bits_in_common(part->pool.cpus, within->cpus, CPU_WORDS);
    unsigned held = (has_cpus ? BIT(RESOURCE_CPUS) : 0) | (part->pool.mem_mb ? BIT(RESOURCE_MEMORY) : 0);
    EACH_BIT (gpu, fit_gpus_of_type(&fit, type_wanted(request)) & within->gpus)
        held |= part->pool.gpus & BIT(gpu) || part->pool.slices[gpu] ? BIT(RESOURCE_GPUS) : 0;
    for (size_t i = 0; i < MAX_COUNTED_KINDS; i++)
        EACH_BIT (kind, request->counted[i].kinds)
            held |= part->pool.counted[kind] ? BIT(RESOURCE_GRES) : 0;
    return held;
}

/* Finds who has the resources that each node is wanted for, and returns whether the job fits once they have gone. */
static bool find_holders(struct study *study, const unsigned *wanted, struct shortfall *shortfall)
{
    size_t running;
    const struct alloc *const *allocs = sched_allocs(study->inquiry->sched, &running);
    memcpy(study->trial, study->serving, study->cluster->nodes.count * sizeof(struct pool));
    for (size_t i = 0; i < RESOURCES; i++)
        shortfall->holders[i].count = 0;
    for (size_t i = 0; i < running; i++) {
        unsigned held = 0;
        VEC_EACH (part, &allocs[i]->placement)
            held |= wanted[part->node] ? wanted[part->node] & resources_held(study, allocs[i], part) : 0;
        EACH_BIT (resource, held)
            VEC_PUSH(&shortfall->holders[resource], holder_of(study->inquiry, allocs[i], &shortfall->arena));
        for (size_t j = 0; !held && j < allocs[i]->placement.count; j++) {
            struct pool pool = alloc_withheld(allocs[i], &allocs[i]->placement.items[j]);
            pool_remove(&study->trial[allocs[i]->placement.items[j].node], &pool);
        }
    }
    return place(study->demand, study->trial, study->usable, NULL);
}

/* Only the jobs on nodes that are short, unless the job can be spread in ways that those numbers miss. */
static void survey(struct study *study, unsigned resources, struct shortfall *shortfall)
{
    const struct request *request = &study->demand->request;
    size_t count = study->cluster->nodes.count;
    unsigned *narrow = ARENA_NEW(&study->arena, unsigned, count), *wide = ARENA_NEW(&study->arena, unsigned, count);
    uint32_t type = type_wanted(request);
    unsigned unseen = resources;
    shortfall->gpus_in_all = request->job_gpus.count;
    shortfall->now = study->inquiry->now;
    shortfall->nodes_wanted = shape_smallest(study->shape)->nodes;
    shortfall->gpu_kind = type < study->cluster->gpu_types.count ? study->cluster->gpu_types.items[type] : "";
    shortfall->gpu_unit = gpu_unit_of(request);
    for (uint32_t node = 0; node < count; node++) {
        if (!study->eligible[node] || !study->usable[node])
            continue;
        wide[node] = resources;
        if (shortfall->nodes_wanted == 1 && portion_on(study, node).tasks < shape_smallest(study->shape)->first_tasks)
            continue;
        VEC_PUSH(&shortfall->nodes, view_node(study, node, shortfall));
        narrow[node] = resources & shortfall->nodes.items[shortfall->nodes.count - 1].lacks;
        unseen &= ~narrow[node];
    }
    for (uint32_t node = 0; node < count; node++)
        narrow[node] |= wide[node] & unseen;
    if (!find_holders(study, narrow, shortfall))
        find_holders(study, wide, shortfall);
}

enum insistence { ON_LINKS, ON_NEAR_CORES, ON_SWITCHES };

static void format_insistence(struct buf *out, const struct study *study, enum insistence kind)
{
    const struct request *request = &study->demand->request;
    bool blocks = study->cluster->settings.network.blocks;
    if (kind != ON_SWITCHES)
        buf_puts(out, kind == ON_LINKS ? "enough GPUs are free, but no set of them is as well linked as it asks"
                                       : "it insists on cores near its GPUs, and too few of those are free");
    else if (request->max_switches)
        buf_printf(out, "enough nodes are free, but not within --switches=%u", request->max_switches);
    else if (request->segment)
        buf_printf(out, "enough nodes are free, but not in groups of %u in one %s", request->segment,
                   blocks ? "block" : "switch");
    else
        buf_printf(out, "enough nodes are free, but not %s",
                   blocks ? "in as few blocks as its size allows" : "under one switch");
}

/* Enough is free, but not in the arrangement that the job insists on. */
static void explain_insistence(struct study *study, struct shortfall *shortfall, unsigned resources,
                               enum insistence kind)
{
    static const char *const names[] = {"gpu_links", "near_cores", "switches"};
    SCOPED(buf, text);
    SCOPED(numbers, ids);
    int64_t until = sched_holds_out_until(study->inquiry->job, study->shape);
    format_insistence(&text, study, kind);
    shortfall->holders[RESOURCE_GPUS].count =
        resources & BIT(RESOURCE_GPUS) ? shortfall->holders[RESOURCE_GPUS].count : 0;
    EACH_BIT (resource, resources & ~BIT(RESOURCE_GPUS))
        VEC_EACH (holder, &shortfall->holders[resource])
            VEC_PUSH(&shortfall->holders[RESOURCE_GPUS], *holder);
    shortfall_format_holders(&text, shortfall, RESOURCE_GPUS, "what it needs");
    if (until && (kind == ON_LINKS || (kind == ON_SWITCHES && study->demand->request.max_switches))) {
        buf_printf(&text, "; it settles for %s at ", kind == ON_LINKS ? "worse links" : "more");
        format_moment(&text, until, study->inquiry->now);
    }
    shortfall_list_holders(shortfall, RESOURCE_GPUS, &ids);
    explain_blocker(study->explanation, names[kind], &ids, "%s", text.data);
}

/* A job that never named an amount may have been given far more than it uses. */
static void note_memory_defaults(const struct study *study, const struct shortfall *shortfall)
{
    VEC_EACH (holder, &shortfall->holders[RESOURCE_MEMORY]) {
        SCOPED(buf, text);
        JobInfo info;
        if (!holder->is_private && study->inquiry->find_job(study->inquiry->context, holder->id, &info) &&
            format_memory_default(&text, study->cluster, cluster_find_partition(study->cluster, info.job->partition),
                                  info.spec, info.job->mem_basis)) {
            explain_detail(study->explanation, "job %s named no amount of memory, and got its own from %s",
                           holder->label, text.data);
            return;
        }
    }
}

unsigned study_resources(struct study *study)
{
    SCOPED(shortfall, shortfall);
    unsigned resources = find_short(study, study->demand);
    struct demand unlinked = *study->demand, unbound, anywhere;
    if (!resources)
        return 0;
    unlinked.request.links = (struct link_policy){0};
    unbound = unlinked;
    unbound.request.enforce_binding = false;
    anywhere = unbound;
    anywhere.request.by_switches = false;
    survey(study, resources, &shortfall);
    shortfall.hides_nodes = study->inquiry->hides_nodes;
    EACH_BIT (resource, resources)
        shortfall_list_holders(&shortfall, (enum resource)resource, &study->named);
    const struct request *request = &study->demand->request;
    bool insists = request->links.mode == LINKS_REQUIRE || request->enforce_binding || request->by_switches;
    unsigned plainly = insists ? resources & find_short(study, &anywhere) : resources;
    EACH_BIT (resource, plainly)
        shortfall_explain(&shortfall, (enum resource)resource, study->explanation);
    if (plainly & BIT(RESOURCE_MEMORY))
        note_memory_defaults(study, &shortfall);
    if (resources == plainly)
        return resources;
    enum insistence kind = ON_SWITCHES;
    if (!(find_short(study, &unlinked) & resources & ~plainly))
        kind = ON_LINKS;
    else if (!(find_short(study, &unbound) & resources & ~plainly))
        kind = ON_NEAR_CORES;
    explain_insistence(study, &shortfall, resources & ~plainly, kind);
    return resources;
}
