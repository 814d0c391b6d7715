/* PartitionName lines. */
#include "lib/conf/conf.h"
#include "lib/conf/loader.h"

#define SET(name, type, member, ...)                                                                                   \
    {                                                                                                                  \
        name, type, offsetof(struct partition, member), __VA_ARGS__                                                    \
    }
#define NOT_DONE(name, harmless, instead)                                                                              \
    {                                                                                                                  \
        name, KEY_UNUSED, 0, harmless, instead                                                                         \
    }
#define REFUSED(name, harmless, instead)                                                                               \
    {                                                                                                                  \
        name, KEY_UNENFORCED, 0, harmless, instead                                                                     \
    }

// clang-format off
static const struct key rows[] = {
    SET("PartitionName", KEY_TEXT, name, NULL),
    SET("AllowAccounts", KEY_TEXT, allow_accounts, "ALL"),
    SET("AllowGroups", KEY_TEXT, allow_groups, "ALL"),
    SET("AllowQos", KEY_TEXT, allow_qos, "ALL"),
    SET("Default", KEY_YES_NO, is_default, "NO"),
    SET("DefaultTime", KEY_TIME, default_time_min, NULL),
    SET("DefCpuPerGPU", KEY_SHARE, defaults.cpus_per_gpu, NULL),
    SET("DefMemPerCPU", KEY_MEGABYTES, defaults.mem_per_cpu, NULL),
    SET("DefMemPerGPU", KEY_MEGABYTES, defaults.mem_per_gpu, NULL),
    SET("DefMemPerNode", KEY_MEGABYTES, defaults.mem_per_node, NULL),
    SET("DenyAccounts", KEY_TEXT, deny_accounts, NULL),
    SET("DenyQos", KEY_TEXT, deny_qos, NULL),
    SET("DisableRootJobs", KEY_YES_NO, no_root_jobs, NULL),
    SET("GpuLinksDef", KEY_LINKS, defaults.gpu_links, "", .differs = OWN_KEY),
    SET("GraceTime", KEY_NUMBER, grace_s, "0"),
    SET("Hidden", KEY_YES_NO, hidden, "NO"),
    SET("LLN", KEY_YES_NO, least_loaded, "NO"),
    SET("MaxMemPerCPU", KEY_MEGABYTES, defaults.max_mem_per_cpu, NULL),
    SET("MaxMemPerNode", KEY_MEGABYTES, defaults.max_mem_per_node, NULL),
    SET("MaxNodes", KEY_NUMBER, max_nodes, "UNLIMITED"),
    SET("MaxTime", KEY_TIME, max_time_min, "UNLIMITED"),
    SET("MinNodes", KEY_NUMBER, min_nodes, "0"),
    SET("Nodes", KEY_TEXT, node_list, NULL),
    SET("OverSubscribe", KEY_TEXT, oversubscribe, "NO", .differs = "only EXCLUSIVE is acted on"),
    SET("OverTimeLimit", KEY_NUMBER, over_time_min, NULL),
    SET("PreemptMode", KEY_TEXT, preempt_mode, NULL),
    SET("Priority", KEY_NUMBER, tier, NULL),
    SET("PriorityJobFactor", KEY_NUMBER, job_factor, "1"),
    SET("PriorityTier", KEY_NUMBER, tier, "1"),
    SET("QOS", KEY_TEXT, qos, NULL),
    SET("ReqResv", KEY_YES_NO, needs_reservation, "NO"),
    SET("RootOnly", KEY_YES_NO, root_only, "NO"),
    SET("State", KEY_ENUM, state, "UP", .words = &partition_state_words),
    SET("TRESBillingWeights", KEY_TEXT, billing_text, NULL),
    {"Exclusive", KEY_NOTED, .differs = "USER and TOPO are refused"},
    {"Shared", KEY_ALIAS, .note = "OverSubscribe"},

    REFUSED("AllocNodes", "ALL", "jobs can be submitted from any machine"),
    NOT_DONE("Alternate", NULL, "a job for a closed partition is refused"),
    REFUSED("ExclusiveTopo", "NO,FALSE,0", "jobs share switches"),
    REFUSED("ExclusiveUser", "NO,FALSE,0", "jobs of different users may share a node"),
    REFUSED("MaxCPUsPerNode", "UNLIMITED,INFINITE,-1", "the partition can use all of a node's CPUs"),
    REFUSED("MaxCPUsPerSocket", "UNLIMITED,INFINITE,-1", "the partition can use all of a node's CPUs"),
    NOT_DONE("SelectTypeParameters", "NONE", "the site's value holds in every partition"),
    {"CpuBind", KEY_NOTED}, {"PowerDownOnIdle", KEY_NOTED}, {"ResumeTimeout", KEY_NOTED}, {"SuspendTime", KEY_NOTED},
    {"SuspendTimeout", KEY_NOTED}, {"Topology", KEY_NOTED},
};
// clang-format on

const struct key_table partition_keys = {.where = "on a PartitionName line", .rows = rows, .count = COUNT(rows)};

static struct key_target target_of(struct loader *loader, struct partition *partition)
{
    return (struct key_target){
        .table = &partition_keys,
        .record = partition,
        .origins = &partition->origins,
        .arena = loader->arena,
        .problems = loader->problems,
    };
}

void partitions_begin(struct loader *loader)
{
    struct key_target target = target_of(loader, &loader->partition_default);
    keys_set_defaults(&target);
    loader->partition_default.no_root_jobs = loader->cluster->settings.no_root_jobs;
    loader->partition_default.over_time_min = loader->cluster->settings.over_time_min;
}

static void settle_sharing(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    const char *text = partition->oversubscribe;
    if (strcaseeq(text, "EXCLUSIVE"))
        partition->oversubscribe = "EXCLUSIVE";
    else if (list_has_ignoring_case("NO,FALSE,0", text))
        partition->oversubscribe = "NO";
    else if (!text_after(text, "YES") && !text_after(text, "FORCE") && !list_has_ignoring_case("TRUE,1", text))
        problem_error(loader->problems, entry, "write NO, EXCLUSIVE, YES[:count] or FORCE[:count]",
                      "the value is not valid");
    else if (!list_has_ignoring_case("YES:1,FORCE:1", text))
        problem_warning(loader->problems, entry, "",
                        "Berth does not act on this: two running jobs never get the same CPU");
}

static void settle_exclusive(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    if (strcaseeq(entry->text, "NODE"))
        partition->oversubscribe = "EXCLUSIVE";
    else if (strcaseeq(entry->text, "USER"))
        problem_unenforced(loader->problems, entry, "Exclusive", "jobs of different users may share a node");
    else if (strcaseeq(entry->text, "TOPO"))
        problem_unenforced(loader->problems, entry, "Exclusive", "jobs share switches");
    else if (!strcaseeq(entry->text, "NO"))
        problem_error(loader->problems, entry, "write NO, NODE, USER or TOPO", "the value is not valid");
    else if (streq(partition->oversubscribe, "EXCLUSIVE") &&
             !strcaseeq(origin_text(partition->origins, "OverSubscribe"), "EXCLUSIVE"))
        partition->oversubscribe = "NO";
}

/* Some keys undo or imply others. */
static void set_key(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    struct key_target target = target_of(loader, partition);
    keys_set(&target, entry);
    if (strcaseeq(entry->key, "Priority"))
        partition->job_factor = partition->tier;
    else if (strcaseeq(entry->key, "DefMemPerCPU"))
        partition->defaults.mem_per_node = MEMORY_NOT_SET;
    else if (strcaseeq(entry->key, "DefMemPerNode"))
        partition->defaults.mem_per_cpu = MEMORY_NOT_SET;
    else if (list_has_ignoring_case("OverSubscribe,Shared", entry->key))
        settle_sharing(loader, partition, entry);
    else if (strcaseeq(entry->key, "Exclusive"))
        settle_exclusive(loader, partition, entry);
    else if (strcaseeq(entry->key, "TRESBillingWeights"))
        partition->billing = weights_read(loader, entry);
    else if (strcaseeq(entry->key, "PreemptMode"))
        preempt_mode_check(loader, entry);
    partition->is_exclusive = streq(partition->oversubscribe, "EXCLUSIVE");
}

static void settle(struct loader *loader, struct partition *partition)
{
    SCOPED(numbers, indexes);
    const struct origin *origin = origin_find(partition->origins, "Nodes");
    if (origin)
        nodes_resolve(loader, origin, &indexes);
    partition->node_count = indexes.count;
    partition->nodes =
        indexes.count ? arena_copy(loader->arena, indexes.items, indexes.count * sizeof(uint32_t)) : NULL;
    if (!partition->max_time_min)
        partition->max_time_min = UNLIMITED;
}

static void keep_one_default(struct cluster *cluster, const struct partition *latest)
{
    VEC_EACH (other, &cluster->partitions)
        other->is_default &= other == latest || !latest->is_default;
}

void partition_add(struct loader *loader, const struct line *line, bool is_last)
{
    struct cluster *cluster = loader->cluster;
    struct partition partition = loader->partition_default;
    for (size_t i = 0; i < line->count; i++)
        set_key(loader, &partition, &line->entries[i]);
    partition.at = line->entries->at;
    /* With nodes, and no partition after it to take defaults, "default" can only be meant as a name. */
    if (streq(partition.name, "DEFAULT") ||
        (strcaseeq(partition.name, "DEFAULT") && !(is_last && *partition.node_list))) {
        loader->partition_default = partition;
        return;
    }
    settle(loader, &partition);
    if (!*partition.name || strchr(partition.name, ',')) {
        problem_error(loader->problems, line->entries, "give each partition a line and one name",
                      "this cannot be the name of a partition");
        return;
    }
    const struct partition *twin = cluster_find_partition(cluster, partition.name);
    if (twin) {
        problem_error(loader->problems, line->entries, "define each partition once", "it is also defined at %s:%u",
                      twin->at.file, twin->at.line);
        return;
    }
    VEC_PUSH(&cluster->partitions, partition);
    keep_one_default(cluster, &cluster->partitions.items[cluster->partitions.count - 1]);
}

bool conf_amend_partition(struct cluster *cluster, struct partition *partition, const Amendment *change, bool is_new,
                          struct problems *problems)
{
    struct loader loader = {.cluster = cluster, .arena = &cluster->arena, .problems = problems};
    struct partition changed = *partition;
    size_t errors = problems->errors;
    for (size_t i = 0; i < change->n_settings; i++) {
        const Setting *setting = change->settings[i];
        set_key(&loader, &changed,
                &(struct origin){.key = setting->key,
                                 .text = arena_strdup(loader.arena, setting->value),
                                 .at = {"scontrol", 0},
                                 .earlier = NULL});
    }
    settle(&loader, &changed);
    if (is_new && !cluster->emulated)
        problems_refuse_unenforced(problems, &cluster->settings);
    if (problems->errors != errors)
        return false;
    changed.name = partition->name;
    *partition = changed;
    keep_one_default(cluster, partition);
    return true;
}
