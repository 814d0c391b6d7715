#include "lib/explain/slurm/why.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/base/hostlist.h"
#include "lib/explain/shortage.h"
#include "lib/explain/words.h"
#include "lib/model/features.h"

struct casefile {
    const struct slurm_view *view;
    const struct slurm_record *job;
    Explanation *explanation;
    struct shortfall shortfall;
    uint64_t cpus, gpus, mem_mb; /* on each node; no memory means all of it */
    bool tracks_memory;
    struct buf outages;
    size_t outage_count;
    uint64_t least_mb_per_cpu, least_node_mb;
    bool takes_all_memory; /* it does, or a job in its way */
};

static void casefile_done(struct casefile *file)
{
    shortfall_done(&file->shortfall);
    buf_done(&file->outages);
}

static void cannot_know(Explanation *explanation, const char *text)
{
    RECORD_APPEND(explanation, unknowns, xstrdup(text));
}

static const char *tres_of(const struct slurm_record *job, const char *newer_key)
{
    return text_or(slurm_text(job, newer_key), slurm_text(job, "TRES"));
}

/* In all. Accounting counts GPUs only where the site has asked it to. */
static uint64_t count_gpus(const struct slurm_record *job, const char *tres)
{
    uint64_t nodes = MAX(slurm_number(job, "NumNodes"), 1);
    uint64_t asked = MAX(MAX(slurm_count_gpus(slurm_text(job, "TresPerNode"), "") * nodes,
                             slurm_count_gpus(slurm_text(job, "TresPerTask"), "") * slurm_number(job, "NumTasks")),
                         slurm_count_gpus(slurm_text(job, "TresPerJob"), ""));
    return MAX(MAX(asked, slurm_tres(tres, "gres/gpu")), slurm_count_gpus(slurm_text(job, "JOB_GRES"), ""));
}

static void read_request(struct casefile *file)
{
    const struct slurm_record *job = file->job;
    struct arena *arena = &file->shortfall.arena;
    SCOPED(slurm_gpu_list, gpus);
    uint64_t nodes = file->shortfall.nodes_wanted = (uint32_t)MAX(slurm_number(job, "NumNodes"), 1);
    const char *select = slurm_text(&file->view->config, "SelectTypeParameters"),
               *per_gpu = strrchr(slurm_text(job, "MemPerTres"), ':');
    file->tracks_memory = !*select || strcasestr(select, "MEMORY");
    file->cpus = MAX(slurm_number(job, "MinCPUsNode"), divide_up(slurm_number(job, "NumCPUs"), nodes));
    file->gpus = divide_up(count_gpus(job, tres_of(job, "ReqTRES")), nodes);
    file->mem_mb = MAX(slurm_tres(slurm_text(job, "MinMemoryNode"), ""),
                       slurm_tres(slurm_text(job, "MinMemoryCPU"), "") * file->cpus);
    if (!file->mem_mb && per_gpu)
        file->mem_mb = slurm_tres(per_gpu + 1, "") * file->gpus;
    slurm_read_gpus(arena_printf(arena, "%s,%s,%s", slurm_text(job, "TresPerNode"), slurm_text(job, "TresPerJob"),
                                 slurm_text(job, "TresPerTask")),
                    arena, &gpus);
    file->shortfall.gpu_kind = gpus.count == 1 ? gpus.items->type : "";
}

static const struct slurm_record *find_partition(const struct slurm_view *view, const char *names)
{
    VEC_EACH (partition, &view->partitions)
        if (list_has(names, slurm_text(partition, "PartitionName")))
            return partition;
    return NULL;
}

static bool is_in_partition(const struct casefile *file, const struct slurm_record *node)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const char *wanted = slurm_text(file->job, "Partition");
    const struct slurm_record *partition = find_partition(file->view, wanted);
    text_split(&arena, slurm_text(node, "Partitions"), ",", &names);
    VEC_EACH (name, &names)
        if (list_has(wanted, *name))
            return true;
    return !names.count &&
           (!partition || slurm_list_has_node(slurm_text(partition, "Nodes"), slurm_text(node, "NodeName")));
}

static bool may_use(const struct casefile *file, const struct slurm_record *node)
{
    SCOPED(constraint, constraint);
    struct error unused;
    const char *name = slurm_text(node, "NodeName"), *listed = slurm_text(file->job, "ReqNodeList");
    bool matches = !constraint_parse(slurm_text(file->job, "Features"), &constraint, &unused);
    for (uint32_t choice = 0; !matches && choice < constraint.choices; choice++)
        matches = constraint_matches(&constraint, choice, slurm_text(node, "AvailableFeatures"));
    return matches && is_in_partition(file, node) && !slurm_list_has_node(slurm_text(file->job, "ExcNodeList"), name) &&
           (!*listed || file->shortfall.nodes_wanted > 1 || slurm_list_has_node(listed, name));
}

static uint64_t gpus_in_use(const struct casefile *file, const struct slurm_record *node)
{
    SCOPED(arena, arena);
    const char *used = slurm_gres_used(file->view, node), *tres = slurm_text(node, "AllocTRES"),
               *type = file->shortfall.gpu_kind;
    uint64_t count = *used ? slurm_count_gpus(used, type) : slurm_tres(tres, arena_printf(&arena, "gres/gpu:%s", type));
    if (*used || count || slurm_tres(slurm_text(node, "CfgTRES"), "gres/gpu"))
        return *used || count ? count : slurm_tres(tres, "gres/gpu");
    VEC_EACH (job, &file->view->jobs)
        if (slurm_job_holds(job) && slurm_list_has_node(slurm_text(job, "NodeList"), slurm_text(node, "NodeName")))
            count += count_gpus(job, tres_of(job, "AllocTRES")) / MAX(slurm_number(job, "NumNodes"), 1);
    return count;
}

/* False if the node could not run the job even when it is empty. */
static bool view_node(struct casefile *file, const struct slurm_record *node, struct node_view *view)
{
    const char *configured = slurm_text(node, "CfgTRES"), *given = slurm_text(node, "AllocTRES");
    uint64_t memory = MAX(slurm_number(node, "RealMemory"), slurm_tres(configured, "mem"));
    uint64_t all[RESOURCES] = {slurm_count_gpus(slurm_text(node, "Gres"), file->shortfall.gpu_kind),
                               MAX(slurm_number(node, "CPUEfctv"), slurm_tres(configured, "cpu")),
                               memory - MIN(memory, slurm_number(node, "MemSpecLimit"))};
    uint64_t used[RESOURCES] = {file->gpus ? gpus_in_use(file, node) : 0, slurm_number(node, "CPUAlloc"),
                                MAX(slurm_number(node, "AllocMem"), slurm_tres(given, "mem"))};
    /* A release that prints Exclusive also prints OverSubscribe=NO for a job that only has CPUs of its own. */
    const char *disposition = slurm_text(file->job, "Exclusive");
    bool exclusive = *disposition ? streq(disposition, "NODE") : streq(slurm_text(file->job, "OverSubscribe"), "NO");
    bool fits = true;
    if (!all[RESOURCE_CPUS])
        all[RESOURCE_CPUS] = slurm_number(node, "CPUTot");
    *view = (struct node_view){.name = slurm_text(node, "NodeName")};
    view->need[RESOURCE_GPUS] = file->gpus;
    view->need[RESOURCE_CPUS] = MAX(file->cpus, exclusive ? all[RESOURCE_CPUS] : 0);
    if (file->tracks_memory)
        view->need[RESOURCE_MEMORY] = file->mem_mb ? file->mem_mb : all[RESOURCE_MEMORY];
    for (size_t i = 0; i < RESOURCES; i++) {
        view->free[i] = all[i] - MIN(all[i], used[i]);
        view->lacks |= view->free[i] < view->need[i] ? BIT(i) : 0;
        fits &= all[i] >= view->need[i];
    }
    if (fits && all[RESOURCE_CPUS]) {
        file->least_mb_per_cpu = MIN(file->least_mb_per_cpu, all[RESOURCE_MEMORY] / all[RESOURCE_CPUS]);
        file->least_node_mb = MIN(file->least_node_mb, all[RESOURCE_MEMORY]);
        file->takes_all_memory |= view->need[RESOURCE_MEMORY] == all[RESOURCE_MEMORY];
    }
    return fits;
}

static void view_nodes(struct casefile *file)
{
    enum { MAX_OUTAGES_NAMED = 3 };
    VEC_EACH (node, &file->view->nodes) {
        struct node_view view;
        if (!may_use(file, node) || !view_node(file, node, &view))
            continue;
        const char *outage = slurm_node_outage(node, &file->shortfall.arena);
        if (!*outage)
            VEC_PUSH(&file->shortfall.nodes, view);
        else if (file->outage_count++ < MAX_OUTAGES_NAMED)
            buf_printf(&file->outages, "%s%s is %s", file->outages.size ? "; " : "", view.name, outage);
    }
    if (file->outage_count > MAX_OUTAGES_NAMED)
        buf_printf(&file->outages, "; %zu more are out too", file->outage_count - MAX_OUTAGES_NAMED);
}

/* What the nodes that are nearest to having room lack. */
static unsigned find_short(const struct shortfall *shortfall)
{
    unsigned sets = 0, all = 0;
    size_t ready = 0;
    VEC_EACH (node, &shortfall->nodes) {
        ready += !node->lacks;
        sets |= node->lacks ? 1U << node->lacks : 0;
    }
    EACH_BIT (set, sets) {
        bool smallest = true;
        EACH_BIT (other, sets & ~BIT(set))
            smallest &= (other & set) != other || shortfall->nodes_wanted > 1;
        all |= smallest ? (unsigned)set : 0;
    }
    return ready >= shortfall->nodes_wanted ? 0 : all;
}

static int largest_first(const void *a, const void *b)
{
    return compare_u32(b, a);
}

/* Slurm need not share a job's total out evenly. Each node must have only what the job asks of every node. */
static bool fits_unevenly(const struct casefile *file)
{
    const struct slurm_record *job = file->job;
    const uint64_t least[] = {MAX(slurm_count_gpus(slurm_text(job, "TresPerNode"), ""), file->gpus > 0),
                              slurm_number(job, "MinCPUsNode")};
    const uint64_t total[] = {count_gpus(job, tres_of(job, "ReqTRES")), slurm_number(job, "NumCPUs")};
    size_t wanted = file->shortfall.nodes_wanted;
    bool fits = wanted > 1;
    for (enum resource resource = RESOURCE_GPUS; resource <= RESOURCE_CPUS; resource++) {
        SCOPED(numbers, amounts);
        uint64_t sum = 0;
        VEC_EACH (node, &file->shortfall.nodes)
            if (node->free[RESOURCE_GPUS] >= least[RESOURCE_GPUS] &&
                node->free[RESOURCE_CPUS] >= least[RESOURCE_CPUS] && !(node->lacks & BIT(RESOURCE_MEMORY)) &&
                node->need[RESOURCE_CPUS] == file->cpus)
                VEC_PUSH(&amounts, (uint32_t)node->free[resource]);
        VEC_SORT(&amounts, largest_first);
        for (size_t i = 0; i < MIN(amounts.count, wanted); i++)
            sum += amounts.items[i];
        fits &= amounts.count >= wanted && sum >= total[resource];
    }
    return fits;
}

static void find_holders(struct casefile *file)
{
    struct shortfall *shortfall = &file->shortfall;
    SCOPED(map, nodes);
    VEC_EACH (node, &shortfall->nodes)
        map_put_text(&nodes, node->name, node);
    VEC_EACH (job, &file->view->jobs) {
        SCOPED(words, names);
        struct error unused;
        unsigned lacked = 0;
        hostlist_expand(&shortfall->arena, slurm_job_holds(job) ? slurm_text(job, "NodeList") : "", &names, &unused);
        VEC_EACH (name, &names) {
            const struct node_view *node = map_get_text(&nodes, *name);
            lacked |= node ? node->lacks : 0;
        }
        file->takes_all_memory |= lacked & BIT(RESOURCE_MEMORY) &&
                                  slurm_tres(tres_of(job, "AllocTRES"), "mem") / names.count >= file->least_node_mb;
        int64_t end = streq(slurm_text(job, "TimeLimit"), "UNLIMITED") ? 0 : slurm_time(job, "EndTime");
        EACH_BIT (resource, lacked & ~(count_gpus(job, tres_of(job, "AllocTRES")) ? 0 : BIT(RESOURCE_GPUS)))
            VEC_PUSH(&shortfall->holders[resource], (struct holder){.id = (uint32_t)slurm_number(job, "JobId"),
                                                                    .label = slurm_job_label(job, &shortfall->arena),
                                                                    .end = end ? end : NEVER});
    }
}

static bool has_memory_default(const struct slurm_record *record)
{
    return slurm_number(record, "DefMemPerCPU") || slurm_number(record, "DefMemPerNode") ||
           strstr(slurm_text(record, "JobDefaults"), "DefMemPerGPU");
}

static void tell_memory_default(const struct casefile *file)
{
    const struct slurm_view *view = file->view;
    const struct slurm_record *partition = find_partition(view, slurm_text(file->job, "Partition"));
    if (has_memory_default(&view->config) || has_memory_default(partition) ||
        (!file->takes_all_memory && file->shortfall.holders[RESOURCE_MEMORY].count))
        return;
    if (view->config.count || !file->mem_mb)
        explain_detail(file->explanation,
                       "%s no DefMemPerCPU, so a job that gives no --mem takes all of a node's memory. Give every job "
                       "--mem, or have DefMemPerCPU=%" PRIu64 " put in slurm.conf",
                       view->config.count ? "the site and the partition have" : "the site seems to have",
                       file->least_mb_per_cpu);
    else
        cannot_know(file->explanation, "whether the site has a DefMemPerCPU, without `scontrol show config`; with "
                                       "none, a job that gives no --mem takes all of a node's memory");
}

/* Returns whether Slurm's own reason is all that there is to say. */
static bool tell_reason(const struct casefile *file)
{
    static const char *const rows[][3] = {
        {"JobHeldUser", "hold", "its owner holds it"},
        {"JobHeldAdmin", "hold", "an administrator holds it"},
        {"JobHoldMaxRequeue", "hold", "it was requeued too often, and is held"},
        {"launch", "hold", "it could not be started on its node, and is held"},
        {"Dependency", "dependency", "it depends on other jobs"},
        {"BeginTime", "begin_time", "its start time has not come"},
        {"JobArrayTaskLimit", "array_limit", "its array runs as many tasks as it may"},
        {"Licenses", "licenses", "its licences are in use"},
        {"Partition", "partition", "its partition's state or limits keep it back"},
        {"QOS", "limit", "it is at a limit of its QOS; `sacctmgr show qos` lists those"},
        {"Max", "limit", "it is at a limit of its QOS; `sacctmgr show qos` lists those"},
        {"Assoc", "limit", "it is at a limit of its account; `sacctmgr show assoc` lists those"},
        {"Reservation", "reservation", "its reservation has not begun or has no room"},
    };
    const char *reason = slurm_text(file->job, "Reason"), *dependency = slurm_text(file->job, "Dependency");
    SCOPED(numbers, ids);
    uint64_t id;
    for (const char *at = text_after(reason, "Dependency") ? dependency : ""; (at = strchr(at, ':')) && at++;)
        if (scan_number(&at, UINT32_MAX, &id))
            VEC_PUSH(&ids, (uint32_t)id);
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (text_after(reason, rows[i][0])) {
            explain_blocker(file->explanation, rows[i][1], &ids, "%s (%s%s%s)", rows[i][2], reason,
                            *dependency ? ": " : "", dependency);
            return true;
        }
    }
    if (!*reason || list_has("None,Resources,Priority", reason) || text_after(reason, "ReqNodeNotAvail") ||
        text_after(reason, "Nodes"))
        return false;
    explain_blocker(file->explanation, "other", NULL, "Slurm's reason is %s", reason);
    return true;
}

static void tell_rest(struct casefile *file, bool has_reason, unsigned resources)
{
    Explanation *explanation = file->explanation;
    const char *reason = text_or(slurm_text(file->job, "Reason"), "None");
    bool too_few = file->shortfall.nodes.count < file->shortfall.nodes_wanted;
    if (too_few && file->outage_count)
        explain_blocker(explanation, "nodes", NULL, "it cannot run on the nodes that are in service: %s",
                        file->outages.data);
    else if (file->outage_count)
        explain_detail(explanation, "some nodes that it could use are out of service: %s", file->outages.data);
    if (too_few && !file->outage_count)
        cannot_know(explanation, file->view->nodes.count
                                     ? "what it lacks: too few of the nodes shown could run it, even if they were empty"
                                     : "what the nodes have free, without `scontrol -d show node`");
    if (!has_reason && (streq(reason, "Priority") || !explanation->n_blockers))
        explain_blocker(
            explanation, text_after(reason, "ReqNodeNotAvail") ? "nodes" : "priority", NULL, "%sSlurm's reason is %s",
            resources || too_few ? "" : "there is room, so it may be set aside for another job, or not near its GPUs; ",
            reason);
    if (resources && !file->shortfall.holders[lowest_bit(resources)].count)
        cannot_know(explanation, "which jobs have those nodes: they are hidden (PrivateData) or not in this output");
    cannot_know(explanation,
                "what Slurm has set aside for other jobs, so no change to the request is promised to start it");
}

static void explain_pending(const struct slurm_view *view, const struct slurm_record *job, int64_t now,
                            Explanation *explanation)
{
    SCOPED(casefile, file);
    SCOPED(buf, text);
    file = (struct casefile){.view = view,
                             .job = job,
                             .explanation = explanation,
                             .shortfall = {.now = now},
                             .least_mb_per_cpu = UINT32_MAX,
                             .least_node_mb = UINT64_MAX};
    read_request(&file);
    view_nodes(&file);
    find_holders(&file);
    explain_detail(explanation, "it asks for %s in partition %s", tres_of(job, "ReqTRES"),
                   slurm_text(job, "Partition"));
    bool has_reason = tell_reason(&file);
    unsigned resources = fits_unevenly(&file) ? 0 : find_short(&file.shortfall);
    EACH_BIT (resource, resources)
        shortfall_explain(&file.shortfall, (enum resource)resource, explanation);
    if (resources & BIT(RESOURCE_MEMORY))
        tell_memory_default(&file);
    tell_rest(&file, has_reason, resources);
    explanation->expected_start = slurm_time(job, "StartTime");
    format_moment(&text, explanation->expected_start, now);
    if (explanation->expected_start)
        explain_detail(explanation, "Slurm expects it to start at %s", text.data);
    explain_sum_up(explanation);
}

static void explain_started(const struct slurm_record *job, Explanation *explanation)
{
    SCOPED(arena, arena);
    bool holds = slurm_job_holds(job);
    record_set_text(&explanation->summary, holds ? arena_printf(&arena, "runs on %s with %s",
                                                                slurm_text(job, "NodeList"), tres_of(job, "AllocTRES"))
                                                 : arena_printf(&arena, "ended as %s, with exit code %s",
                                                                explanation->state, slurm_text(job, "ExitCode")));
    for (const struct slurm_pair *pair = job->items; pair + 3 < job->items + job->count; pair++)
        if (streq(pair->key, "Nodes") && streq(pair[1].key, "CPU_IDs"))
            explain_detail(explanation, "on %s it has CPUs %s, %sM%s%s", pair->value, pair[1].value, pair[2].value,
                           *pair[3].value ? " and " : "", pair[3].value);
    cannot_know(explanation, holds ? "how its GPUs are linked, or which cores are near them"
                                   : "how much memory it used; `sacct` may have that");
}

static bool is_named(const struct slurm_record *job, const JobRef *ref)
{
    if (!ref->n_tasks)
        return slurm_number(job, "JobId") == ref->id || slurm_number(job, "ArrayJobId") == ref->id;
    return slurm_number(job, "ArrayJobId") == ref->id &&
           (strpbrk(slurm_text(job, "ArrayTaskId"), ",-") || slurm_number(job, "ArrayTaskId") == ref->tasks[0]);
}

/* Of an array, a task that was named outright comes first, and otherwise those that wait. */
static const struct slurm_record *find_job(const struct slurm_view *view, const JobRef *ref, uint32_t uid)
{
    SCOPED(arena, arena);
    const struct slurm_record *best = NULL;
    const char *own = arena_printf(&arena, "(%u)", uid);
    VEC_EACH (job, &view->jobs) {
        bool waits = streq(slurm_text(job, "JobState"), "PENDING");
        if (ref ? is_named(job, ref) && (!best || waits == !ref->n_tasks)
                : strstr(slurm_text(job, "UserId"), own) && slurm_number(job, "JobId") > slurm_number(best, "JobId"))
            best = job;
    }
    return best;
}

Explanation *slurm_explain(const struct slurm_view *view, const JobRef *ref, uint32_t uid, int64_t now,
                           struct error *err)
{
    SCOPED(arena, arena);
    const struct slurm_record *job = find_job(view, ref, uid);
    if (!job) {
        error_set(err, ref ? "Slurm shows no job %u" : "Slurm shows no job of user %u", ref ? ref->id : uid);
        error_hint(err, "`scontrol -d show job` lists a job only until a few minutes after its end");
        return NULL;
    }
    if (!*slurm_text(job, "JobState") || !*slurm_text(job, "NumCPUs")) {
        error_set(err, "the record of job %s is cut off", slurm_job_label(job, &arena));
        return NULL;
    }
    Explanation *explanation = record_new(&explanation__descriptor);
    explanation->job_id = (uint32_t)slurm_number(job, "JobId");
    record_set_text(&explanation->job, slurm_job_label(job, &arena));
    record_set_text(&explanation->name, slurm_text(job, "JobName"));
    record_set_text(&explanation->user, slurm_job_user(job, &arena));
    record_set_text(&explanation->state, slurm_text(job, "JobState"));
    record_set_text(&explanation->reason, text_or(slurm_text(job, "Reason"), "None"));
    if (streq(explanation->state, "PENDING"))
        explain_pending(view, job, now, explanation);
    else
        explain_started(job, explanation);
    return explanation;
}
