#include "lib/conf/show.h"

#include <inttypes.h>

#include "lib/base/hostlist.h"
#include "lib/conf/gres/gres_lines.h"
#include "lib/conf/namespaces/namespace_options.h"
#include "lib/conf/slurmdbd_conf.h"
#include "lib/conf/syntax/cgroup_keys.h"
#include "lib/conf/syntax/key_table.h"
#include "lib/conf/syntax/keys.h"
#include "lib/conf/syntax/node_keys.h"
#include "lib/conf/syntax/partition_keys.h"
#include "lib/conf/syntax/site_keys.h"
#include "lib/conf/topology_conf.h"
#include "lib/model/tres.h"

Setting *setting_list_add(struct arena *arena, struct setting_list *settings, const char *key, const char *value)
{
    Setting *setting = ARENA_NEW(arena, Setting, 1);
    setting__init(setting);
    setting->key = (char *)key;
    setting->value = arena_strdup(arena, value);
    VEC_PUSH(settings, setting);
    return setting;
}

static void add_as_written(struct arena *arena, const struct origin *origins, const char *const *keys, size_t count,
                           struct setting_list *settings)
{
    for (size_t i = 0; i < count; i++)
        if (origin_find(origins, keys[i]))
            setting_list_add(arena, settings, keys[i], origin_text(origins, keys[i]));
}

void conf_list_unshown_of_node(struct arena *arena, const struct node *node, struct setting_list *settings)
{
    static const char *const kept[] = {"CoreSpecCount", "CpuSpecList", "MemSpecLimit", "RestrictedCoresPerGPU"};
    if (node->spec_cpu_count || node->mem_spec_mb || node->cores_kept_per_gpu) /* sinfo asks this of every node */
        add_as_written(arena, node->origins, kept, COUNT(kept), settings);
    add_as_written(arena, node->origins, (const char *[]){"SuspendTime"}, 1, settings);
}

void conf_list_unshown_of_partition(struct arena *arena, const struct partition *partition,
                                    struct setting_list *settings)
{
    static const char *const keys[] = {"PowerDownOnIdle", "ResumeTimeout", "SuspendTime", "SuspendTimeout"};
    add_as_written(arena, partition->origins, keys, COUNT(keys), settings);
}

struct shown {
    struct arena *arena;
    const struct cluster *cluster;
    const struct partition *partition;
    struct setting_list *settings;
};

/* A key that is not set shows as `otherwise`, or not at all if that is NULL. */
static void add_key(const struct shown *shown, const char *name, const char *otherwise)
{
    SCOPED(buf, value);
    const struct origin *origins = shown->partition->origins;
    if (!otherwise || origin_find(origins, name))
        key_format(&value, key_find(&partition_keys, name), shown->partition, origins);
    bool is_set = value.size && !streq(value.data, "(null)");
    if (is_set || otherwise)
        setting_list_add(shown->arena, shown->settings, name, is_set ? value.data : otherwise);
}

static void add_nodes(const struct shown *shown)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    for (size_t i = 0; i < shown->partition->node_count; i++)
        VEC_PUSH(&names, shown->cluster->nodes.items[shown->partition->nodes[i]].name);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PEOPLE);
    setting_list_add(shown->arena, shown->settings, "Nodes", text_or(buf_text(&list), "(null)"));
}

static void add_exclusive(const struct shown *shown)
{
    const char *unless_whole = shown->partition->is_exclusive_to_user ? "USER" : "NO";
    setting_list_add(shown->arena, shown->settings, "Exclusive",
                     shown->partition->is_exclusive ? "NODE" : unless_whole);
}

static void add_oversubscribe(const struct shown *shown)
{
    const struct partition *partition = shown->partition;
    const char *word = partition->oversubscription == OVERSUBSCRIBE_FORCE ? "FORCE" : "YES";
    setting_list_add(shown->arena, shown->settings, "OverSubscribe",
                     partition->oversubscription ? arena_printf(shown->arena, "%s:%u", word, partition->jobs_per_cpu)
                                                 : "NO");
}

static void add_memory(const struct shown *shown, const char *prefix, uint64_t per_cpu, uint64_t per_node)
{
    bool by_cpu = per_cpu != MEMORY_NOT_SET;
    uint64_t mb = by_cpu ? per_cpu : per_node;
    setting_list_add(shown->arena, shown->settings,
                     arena_printf(shown->arena, "%sMemPer%s", prefix, by_cpu ? "CPU" : "Node"),
                     mb && mb != MEMORY_NOT_SET ? arena_printf(shown->arena, "%" PRIu64, mb) : "UNLIMITED");
}

void conf_show_gpu_defaults(struct arena *arena, const struct job_defaults *defaults, struct setting_list *settings)
{
    SCOPED(buf, text);
    if (defaults->cpus_per_gpu == SHARE_OF_CORES)
        buf_puts(&text, "DefCpuPerGPU=auto");
    else if (defaults->cpus_per_gpu)
        buf_printf(&text, "DefCpuPerGPU=%u", defaults->cpus_per_gpu);
    if (defaults->mem_per_gpu != MEMORY_NOT_SET && defaults->mem_per_gpu) {
        buf_separate(&text, ",");
        buf_printf(&text, "DefMemPerGPU=%" PRIu64, defaults->mem_per_gpu);
    }
    setting_list_add(arena, settings, "JobDefaults", text_or(buf_text(&text), "(null)"));
}

static void add_job_defaults(const struct shown *shown)
{
    const struct job_defaults *defaults = &shown->partition->defaults;
    conf_show_gpu_defaults(shown->arena, defaults, shown->settings);
    add_memory(shown, "Def", defaults->mem_per_cpu, defaults->mem_per_node);
    add_memory(shown, "Max", defaults->max_mem_per_cpu, defaults->max_mem_per_node);
}

static void add_totals(const struct shown *shown)
{
    const struct partition *partition = shown->partition;
    SCOPED(tres_list, all);
    for (size_t i = 0; i < partition->node_count; i++)
        tres_add_node(&all, shown->cluster, &shown->cluster->nodes.items[partition->nodes[i]]);
    uint64_t cpus = (uint64_t)tres_get(&all, "cpu");
    uint64_t gpus = (uint64_t)tres_get(&all, "gres/gpu");
    setting_list_add(shown->arena, shown->settings, "TotalCPUs", arena_printf(shown->arena, "%" PRIu64, cpus));
    setting_list_add(shown->arena, shown->settings, "TotalNodes",
                     arena_printf(shown->arena, "%zu", partition->node_count));
    add_key(shown, "SelectTypeParameters", "NONE");
    add_job_defaults(shown);

    SCOPED(buf, tres);
    buf_printf(&tres, "cpu=%" PRIu64 ",mem=", cpus);
    format_megabytes(&tres, (uint64_t)tres_get(&all, "mem"));
    buf_printf(&tres, ",node=%zu,billing=%" PRIu64, partition->node_count,
               (uint64_t)tres_bill(&all, shown->cluster, partition));
    if (gpus)
        buf_printf(&tres, ",gres/gpu=%" PRIu64, gpus);
    tres_format_tracked(&tres, &all, shown->cluster->settings.tracked_tres);
    setting_list_add(shown->arena, shown->settings, "TRES", tres.data);
}

static void add_power(const struct shown *shown)
{
    static const char *const times[] = {"ResumeTimeout", "SuspendTimeout", "SuspendTime"};
    for (size_t i = 0; i < COUNT(times); i++) {
        add_key(shown, times[i], "GLOBAL");
        Setting *added = shown->settings->items[shown->settings->count - 1];
        if (streq(added->value, "UNLIMITED"))
            added->value = "INFINITE";
    }
    add_key(shown, "PowerDownOnIdle", "NO");
}

static void add_partition_key(struct shown *shown, const char *name, const char *if_not_set)
{
    if (streq(name, "Nodes"))
        add_nodes(shown);
    else if (streq(name, "Exclusive"))
        add_exclusive(shown);
    else if (streq(name, "OverSubscribe"))
        add_oversubscribe(shown);
    else if (shown->partition->binding || !streq(name, "CpuBind"))
        add_key(shown, name, if_not_set);
}

void conf_show_partition(struct arena *arena, const struct cluster *cluster, const struct partition *partition,
                         struct setting_list *settings)
{
    const struct {
        const char *name, *if_not_set;
    } keys[] = {
        {"PartitionName"},
        {"AllowGroups"},
        {"AllowAccounts", "ALL"},
        {"DenyAccounts"},
        {"AllowQos", "ALL"},
        {"DenyQos"},
        {"AllocNodes", "ALL"},
        {"Alternate"},
        {"Default"},
        {"CpuBind"},
        {"QoS", "N/A"},
        {"DefaultTime", "NONE"},
        {"DisableRootJobs"},
        {"Exclusive"},
        {"GraceTime", "0"},
        {"Hidden"},
        {"MaxNodes"},
        {"MaxTime"},
        {"MinNodes"},
        {"LLN"},
        {"MaxCPUsPerNode"},
        {"MaxCPUsPerSocket"},
        {"Nodes"},
        {"PriorityJobFactor"},
        {"PriorityTier"},
        {"RootOnly"},
        {"ReqResv", "NO"},
        {"OverSubscribe"},
        {"OverTimeLimit", "NONE"},
        {"PreemptMode", cluster->settings.preemption.mode_text},
        {"State"},
    };
    struct shown shown = {.arena = arena, .cluster = cluster, .partition = partition, .settings = settings};
    for (size_t i = 0; i < COUNT(keys); i++)
        add_partition_key(&shown, keys[i].name, keys[i].if_not_set);
    add_totals(&shown);
    add_key(&shown, "TRESBillingWeights", NULL);
    add_key(&shown, "GpuLinksDef", NULL);
    if (partition->defaults.gpu_sharing)
        add_key(&shown, "GpuSharing", NULL);
    VEC_EACH (setting, settings)
        if (streq((*setting)->value, "UNLIMITED")) /* which is also what some show if they are not set */
            (*setting)->as_written = (char *)origin_text(partition->origins, (*setting)->key);
    if (cluster->settings.power.is_automatic)
        add_power(&shown);
}

static const char *status_of(const struct key *key)
{
    bool is_plumbing = (key->type == KEY_NOTED || key->type == KEY_SECRET) && !key->differs;
    if (key->type == KEY_UNUSED)
        return "missing";
    if (key->type == KEY_UNENFORCED)
        return "refused";
    if (key->type == KEY_OBSOLETE)
        return "obsolete";
    return is_plumbing ? "ignored" : "supported";
}

static const char *difference_of(const struct key *key)
{
    bool is_not_acted_on =
        key->type == KEY_UNUSED || key->type == KEY_UNENFORCED || (key->type == KEY_NOTED && key->note);
    return text_or(is_not_acted_on ? key->note : key->differs, "");
}

void keys_format_table(struct buf *out)
{
    const struct key_table *const tables[] = {
        &site_keys,   &node_keys,  &set_keys,      &partition_keys,     &gres_keys,           &cgroup_keys,
        &switch_keys, &block_keys, &slurmdbd_keys, &job_container_keys, &namespace_yaml_keys, &dir_conf_keys};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct key *key = tables[i]->rows; key < tables[i]->rows + tables[i]->count; key++)
            buf_printf(out, "key\t%s\t%s\t%s\t%s\n", tables[i]->where, key->name, status_of(key), difference_of(key));
}
