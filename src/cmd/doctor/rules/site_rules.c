#include "cmd/doctor/rules/site_rules.h"

#include <inttypes.h>

#include "cmd/doctor/fixes/edits.h"
#include "lib/conf/syntax/site_keys.h"
#include "lib/sched/place/choose.h"

static const struct origin *site_key(const struct exam *exam, const char *key)
{
    return origin_find(exam->cluster->settings.origins, key);
}

static const char *site_text(const struct exam *exam, const char *key)
{
    return site_key(exam, key) ? site_key(exam, key)->text : "";
}

static const struct origin *key_in(const struct exam *exam, const struct partition *partition, const char *key)
{
    const struct origin *own = origin_find(partition->origins, key);
    return own ? own : site_key(exam, key);
}

static const char *number(struct exam *exam, uint64_t value)
{
    return arena_printf(&exam->findings.arena, "%" PRIu64, value);
}

static bool shares_nodes(const struct exam *exam, const struct partition *partition)
{
    return exam->cluster->settings.cpu_unit != UNIT_NODE && !partition->is_exclusive;
}

/* What lets every CPU of every node have its share. 0 if no node could run two jobs. */
static uint64_t fair_memory(const struct exam *exam, const struct partition *partition)
{
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < partition->node_count; i++) {
        const struct node *node = &exam->cluster->nodes.items[partition->nodes[i]];
        if (node->topology && node_usable_cpus(node) > 1 && node_usable_mem_mb(node) >= node_usable_cpus(node))
            least = MIN(least, node_usable_mem_mb(node) / node_usable_cpus(node));
    }
    return least == UINT64_MAX ? 0 : least;
}

/* 0 if it needs no default. */
static uint64_t default_to_give(const struct exam *exam, const struct partition *partition)
{
    const struct origin *limit = key_in(exam, partition, "MaxMemPerCPU");
    if (!exam->cluster->settings.track_memory || !shares_nodes(exam, partition))
        return 0;
    if (key_in(exam, partition, "DefMemPerCPU") || key_in(exam, partition, "DefMemPerNode"))
        return 0;
    uint64_t fair = fair_memory(exam, partition);
    uint32_t most;
    if (limit && parse_u32(limit->text, &most) && most)
        return MIN(fair, most);
    return fair;
}

/* One value serves the site, unless its partitions differ widely. */
static void check_default_memory(struct exam *exam)
{
    const struct partition *first = NULL;
    const struct origin *select = site_key(exam, "SelectTypeParameters");
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    bool for_gpus = true;
    bool filtered = *site_text(exam, "JobSubmitPlugins");
    VEC_EACH (partition, &exam->cluster->partitions) {
        uint64_t mb = default_to_give(exam, partition);
        if (!mb)
            continue;
        if (!first)
            first = partition;
        least = MIN(least, mb);
        most = MAX(most, mb);
        if (!key_in(exam, partition, "DefMemPerGPU"))
            for_gpus = false;
    }
    if (!first)
        return;
    struct finding *finding = finding_add(
        &exam->findings, "no-default-memory", for_gpus || filtered ? SEVERITY_NOTE : SEVERITY_WARNING,
        select ? select->at : first->at,
        "Memory is handed out, and partition %s has no DefMemPerCPU. In Slurm a job%s that gives no --mem takes all of "
        "a node's memory, and its other CPUs and GPUs stay idle%s. Berth gives such a job the share that matches its "
        "CPUs.",
        first->name, for_gpus ? " with no GPU" : "", filtered ? ", unless the submit plugin fills it in" : "");
    if (most <= 2 * least)
        fix_site_key(exam, finding, "DefMemPerCPU", number(exam, least));
    VEC_EACH (partition, &exam->cluster->partitions)
        if (most > 2 * least && default_to_give(exam, partition))
            fix_set(exam, finding, partition->at,
                    arena_printf(&exam->findings.arena, "DefMemPerCPU=%" PRIu64, default_to_give(exam, partition)));
}

static void check_real_memory(struct exam *exam, const struct node *node)
{
    if (exam->cluster->settings.track_memory && !origin_find(node->origins, "RealMemory"))
        finding_add(&exam->findings, "memory-not-set",
                    site_key(exam, "SelectTypeParameters") || site_key(exam, "DefMemPerCPU") ? SEVERITY_WARNING
                                                                                             : SEVERITY_NOTE,
                    node->at,
                    "Memory is handed out, and %s has no RealMemory, so it counts as 1 MB. Any job that gives --mem is "
                    "refused, in Berth "
                    "and in Slurm. `berth detect` on the node prints the value.",
                    node->name);
}

/* How many jobs with one GPU and nothing else said run at once on the empty node. */
static uint32_t count_plain_jobs(const struct fit *empty, enum shortage *shortage)
{
    struct pool pool = *empty->free;
    struct fit fit = {.cluster = empty->cluster, .request = empty->request, .node = empty->node, .free = &pool};
    struct choice choice;
    uint32_t count = 0;
    for (struct portion one = {1, 0};
         !(*shortage = fit_check(&fit, one)) && !(*shortage = fit_choose(&fit, one, &choice)); count++)
        pool_remove(&pool, &choice.pool);
    return count;
}

static void check_stranding(struct exam *exam, const struct partition *partition, const struct node *node)
{
    static const char *const keys[] = {"DefCpuPerGPU", "DefMemPerNode", "DefMemPerCPU", "DefMemPerGPU"};
    JobSpec spec = JOB_SPEC__INIT;
    struct request request;
    struct pool pool;
    struct error unused;
    enum shortage shortage;
    spec.gres = "gpu:1";
    if (!request_build(exam->cluster, partition, &spec, &request, &unused))
        return;
    pool_fill(&pool, node);
    struct fit fit = {.cluster = exam->cluster, .request = &request, .node = node, .free = &pool};
    uint32_t count = count_plain_jobs(&fit, &shortage);
    uint32_t cores = node_usable_cpus(node) / node->cpus_per_core / node->gpu_count;
    bool memory = shortage == SHORT_OF_MEMORY && request.mem_basis;
    const struct origin *origin =
        memory || shortage == SHORT_OF_CPUS ? key_in(exam, partition, keys[memory ? request.mem_basis : 0]) : NULL;
    uint64_t fair = memory ? node_usable_mem_mb(node) / node->gpu_count : (uint64_t)cores * node->cpus_per_core;
    if (memory && request.mem_basis == MEMORY_BASIS__PER_CPU)
        fair /= fit_cpus(&fit, (struct portion){1, 0});
    if (count >= node->gpu_count || !origin || !fair || (memory && node->mem_mb <= 1))
        return;
    fix_set(exam,
            finding_add(&exam->findings, "defaults-strand-gpus", SEVERITY_WARNING, origin->at,
                        "With %s=%s, %s has the %s for only %u job(s) that ask for one GPU and nothing else. Its other "
                        "%u GPU(s) then stay idle, in Berth and in Slurm.",
                        origin->key, origin->text, node->name, memory ? "memory" : "CPUs", count,
                        node->gpu_count - count),
            origin->at, arena_printf(&exam->findings.arena, "%s=%" PRIu64, origin->key, fair));
}

static void check_priority(struct exam *exam, const struct partition *partition)
{
    const struct origin *origin = origin_find(partition->origins, "Priority");
    const struct partition *rival = NULL;
    bool preempts = strcasestr(site_text(exam, "PreemptType"), "partition_prio");
    if (!origin || origin_find(partition->origins, "PriorityTier"))
        return;
    VEC_EACH (other, &exam->cluster->partitions)
        if (other->tier != partition->tier && partitions_share_a_node(partition, other))
            rival = other;
    struct finding *finding = finding_add(
        &exam->findings, "priority-is-tier", rival && !preempts ? SEVERITY_WARNING : SEVERITY_NOTE, origin->at,
        "Priority=%s sets PriorityTier as well as PriorityJobFactor, in Berth and in Slurm. A tier is no "
        "weight: every job of a higher one goes first, however long "
        "the others have waited%s%s%s. %s",
        origin->text, rival ? ", and partition " : "", rival ? rival->name : "",
        rival ? " has another tier on the same nodes" : "",
        preempts ? "Preemption needs that, so say it outright."
                 : "For a weight, write PriorityJobFactor; to favour GPU jobs, PriorityWeightTRES.");
    if (preempts)
        fix_set(exam, finding, origin->at,
                arena_printf(&exam->findings.arena, "PriorityTier,Priority=%s PriorityJobFactor=%u", origin->text,
                             partition->job_factor));
    else
        fix_rename(exam, finding, origin->at, "Priority", "PriorityJobFactor");
}

static void check_frequency(struct exam *exam, const struct node *node)
{
    const struct origin *origin = site_key(exam, "GpuFreqDef");
    if (!origin || !*origin->text)
        return;
    enum auto_detect detect = node->auto_detect;
    bool has_library =
        detect == DETECT_NVML || detect == DETECT_RSMI || detect == DETECT_ONEAPI || detect == DETECT_FULL;
    finding_add(&exam->findings, "gpu-freq-not-applied", SEVERITY_NOTE, origin->at,
                "Berth sets these clocks for every GPU job. Slurm sets them only for srun steps, so a plain batch "
                "script runs at the card's own "
                "default: start its program with srun. Before 23.02, Slurm ignores GpuFreqDef, and each job needs "
                "--gpu-freq.%s",
                has_library ? "" : " Slurm also needs AutoDetect=nvml or rsmi in gres.conf.");
    if (detect == DETECT_OFF || detect == DETECT_NVIDIA)
        finding_add(
            &exam->findings, "gpu-freq-needs-detection", SEVERITY_WARNING, origin->at,
            "%s has AutoDetect=%s, so neither Berth nor Slurm can set its clocks. Write AutoDetect=nvml or rsmi.",
            node->name, node->detect);
}

static void check_fencing(struct exam *exam)
{
    const struct confinement *site = &exam->cluster->settings.confinement;
    const struct origin *devices = origin_find(site->origins, "ConstrainDevices");
    const struct origin *plugin = origin_find(site->origins, "CgroupPlugin");
    const char *tasks = site_text(exam, "TaskPlugin");
    bool off = !site->devices || site->no_cgroups;
    bool has_plugin = strcasestr(tasks, "cgroup");
    if (!off && devices && has_plugin)
        return;
    struct where at = {.file = exam->path};
    if (site->no_cgroups)
        at = plugin->at;
    else if (devices)
        at = devices->at;
    struct finding *finding =
        finding_add(&exam->findings, "devices-not-fenced", off ? SEVERITY_WARNING : SEVERITY_NOTE, at, "%s",
                    off ? "A job can use GPUs that it was not given, in Berth and in Slurm."
                        : "Berth fences GPUs by default. In Slurm a job can use GPUs that it was not given, unless "
                          "cgroup.conf has ConstrainDevices=yes and slurm.conf has TaskPlugin=task/cgroup.");
    if (site->no_cgroups)
        fix_set(exam, finding, plugin->at, "CgroupPlugin=autodetect");
    else if (devices && !site->devices)
        fix_set(exam, finding, devices->at, "ConstrainDevices=yes");
    else if (!devices)
        fix_append(exam, finding, "cgroup.conf", "ConstrainDevices=yes\n");
    if (!has_plugin)
        fix_site_key(exam, finding, "TaskPlugin",
                     !*tasks || strcasestr(tasks, "none")
                         ? "task/cgroup,task/affinity"
                         : arena_printf(&exam->findings.arena, "task/cgroup,%s", tasks));
}

static void list_plumbing(struct exam *exam)
{
    SCOPED(buf, names);
    struct where at = {exam->path};
    for (const struct key *key = site_keys.rows; key < site_keys.rows + site_keys.count; key++)
        if ((key->type == KEY_NOTED || key->type == KEY_SECRET) && !key->differs && site_key(exam, key->name))
            buf_printf(&names, "%s%s", names.size ? ", " : "", key->name);
    if (names.size)
        finding_add(&exam->findings, "slurm-only", SEVERITY_NOTE, at,
                    "Berth accepts these keys and has no use for them: %s.", names.data);
}

static void check_partitions(struct exam *exam)
{
    const struct cluster *cluster = exam->cluster;
    VEC_EACH (partition, &cluster->partitions) {
        const struct node *previous = NULL;
        check_priority(exam, partition);
        for (size_t i = 0; i < partition->node_count; i++) {
            const struct node *node = &cluster->nodes.items[partition->nodes[i]];
            if (!exam_covers(exam, node) || (previous && on_same_line(previous->at, node->at)))
                continue;
            check_real_memory(exam, node);
            if (node->gpu_count && shares_nodes(exam, partition))
                check_stranding(exam, partition, node);
            previous = node;
        }
    }
    if (cluster->partitions.count && !cluster_find_partition(cluster, ""))
        finding_add(&exam->findings, "no-default-partition", SEVERITY_NOTE, cluster->partitions.items->at,
                    "No partition has Default=YES, so every job must name one.");
}

void check_site(struct exam *exam)
{
    bool has_gpus = false;
    VEC_EACH (node, &exam->cluster->nodes) {
        if (!exam_covers(exam, node))
            continue;
        if (node->gpu_count)
            check_frequency(exam, node);
        if (node->gpu_count)
            has_gpus = true;
    }
    check_default_memory(exam);
    check_partitions(exam);
    if (has_gpus)
        check_fencing(exam);
    list_plumbing(exam);
}
