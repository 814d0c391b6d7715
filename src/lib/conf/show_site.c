#include "lib/conf/show_site.h"

#include <ctype.h>

#include "lib/conf/syntax/keys.h"
#include "lib/conf/syntax/site_keys.h"

#define NONE "(null)"

enum spelling {
    AS_IT_IS,
    CAPITALS,
    SMALL_LETTERS,
    ZERO_OR_ONE,
    NUMBERED, /* it may be given several times, and has a line KEY[i] for each */
};

/* The keys that are not shown as their rows would have it. `unset` is for one whose row gives no value. */
// clang-format off
static const struct style {
    const char *key, *unset, *unit;
    enum spelling spelling;
} styles[] = {
    {"AccountingStorageHost", "localhost"},
    {"AccountingStoragePort", "0"},
    {"AccountingStorageType", "accounting_storage/slurmdbd"}, /* by which tools know that sacct works */
    {"AcctGatherNodeFreq", "0", "sec"},
    {"AllowSpecResourcesUsage", "no", .spelling = SMALL_LETTERS},
    {"AuthType", "auth/berth"},
    {"BatchStartTimeout", "10", "sec"},
    {"BcastExclude", "/lib,/usr/lib,/lib64,/usr/lib64"},
    {"CompleteWait", "0", "sec"},
    {"CpuFreqDef", "Unknown"},
    {"CpuFreqGovernors", "OnDemand,Performance,UserSpace"},
    {"CredType", "cred/berth"},
    {"DisableRootJobs", .spelling = SMALL_LETTERS},
    {"EioTimeout", "60"},
    {"Epilog", .spelling = NUMBERED},
    {"EpilogMsgTime", "2000", "usec"},
    {"EpilogSlurmctld", .spelling = NUMBERED},
    {"GroupUpdateForce", "1"},
    {"GroupUpdateTime", "600", "sec"},
    {"HealthCheckNodeState", .spelling = CAPITALS},
    {"InactiveLimit", "0", "sec"},
    {"JobAcctGatherFrequency", "30"},
    {"JobAcctGatherType", "jobacct_gather/linux"}, /* likewise, that sstat does */
    {"JobCompHost", "localhost"},
    {"JobCompPort", "0"},
    {"JobCompUser", "root"},
    {"JobFileAppend", .spelling = ZERO_OR_ONE},
    {"JobRequeue", .spelling = ZERO_OR_ONE},
    {"KillOnBadExit", .spelling = ZERO_OR_ONE},
    {"LogTimeFormat", "iso8601_ms"},
    {"MaxDBDMsgs", "0"},
    {"MaxJobId", "67043328"},
    {"OverTimeLimit", .unit = "min"},
    {"PreemptMode", .spelling = CAPITALS},
    {"PriorityFavorSmall", .spelling = SMALL_LETTERS},
    {"PriorityFlags", .spelling = CAPITALS},
    {"ProctrackType", "proctrack/cgroup"},
    {"Prolog", .spelling = NUMBERED},
    {"PrologSlurmctld", .spelling = NUMBERED},
    {"PropagatePrioProcess", "0"},
    {"ResumeRate", "300", "nodes/min"},
    {"ResvOverRun", .unit = "min"},
    {"SchedulerTimeSlice", "30", "sec"},
    {"SelectTypeParameters", .spelling = CAPITALS},
    {"SlurmctldDebug", "info"},
    {"SlurmctldHost", .spelling = NUMBERED},
    {"SlurmctldTimeout", "120", "sec"},
    {"SlurmdDebug", "info"},
    {"SlurmdUser", "root"},
    {"SlurmSchedLogLevel", "0"},
    {"SrunPortRange", "0-0"},
    {"SuspendRate", "60", "nodes/min"},
    {"TCPTimeout", "2", "sec"},
    {"TmpFS", "/tmp"},
    {"TrackWCKey", "no", .spelling = SMALL_LETTERS},
    {"UsePAM", "no", .spelling = SMALL_LETTERS},
    {"VSizeFactor", "0", "percent"},
};
// clang-format on

/* Slurm has a line for these only if they are set, or has them under another name. */
#define RARE_KEYS                                                                                                      \
    "AccountingStorageUser,BackupAddr,BackupController,ControlAddr,ControlMachine,CoreSpecPlugin,DefMemPerCPU,"        \
    "DefMemPerGPU,DefMemPerNode,GetEnvTimeout,IgnoreKeys,JobContainerType,KeepAliveTime,LaunchType,MaxMemPerCPU,"      \
    "MaxMemPerNode,PurgeJobAfter,RoutePlugin,SlurmctldPlugstack"

static struct style find_style(const char *key)
{
    for (size_t i = 0; i < COUNT(styles); i++)
        if (*styles[i].key == *key && streq(styles[i].key, key))
            return styles[i];
    return (struct style){key};
}

/* Those that are always counted come first. */
static void write_tracked_tres(struct buf *out, const char *configured)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    buf_puts(out, "cpu,mem,energy,node,billing,fs/disk,vmem,pages");
    text_split(&arena, text_or(configured, ""), ",", &names);
    VEC_EACH (name, &names)
        if (!list_has_ignoring_case(out->data, *name))
            buf_printf(out, ",%s", *name);
    if (list_has(out->data, "gres/gpu") && !list_has(out->data, "gres/gpumem"))
        buf_puts(out, ",gres/gpumem,gres/gpuutil");
}

/* With the words that others imply. */
static void write_enforcement(struct buf *out, const struct enforcement *enforce)
{
    const struct {
        const char *word;
        bool holds;
    } rules[] = {{"associations", enforce->associations},
                 {"limits", enforce->limits},
                 {"qos", enforce->qos},
                 {"safe", enforce->safe}};
    for (size_t i = 0; i < COUNT(rules); i++) {
        if (rules[i].holds) {
            buf_separate(out, ",");
            buf_puts(out, rules[i].word);
        }
    }
    buf_puts(out, out->size ? "" : "none");
}

static void write_value(struct buf *out, const struct cluster *cluster, const struct key *key)
{
    const struct settings *site = &cluster->settings;
    if (streq(key->name, "AccountingStorageTRES"))
        write_tracked_tres(out, site->tracked_tres);
    else if (streq(key->name, "AccountingStorageEnforce"))
        write_enforcement(out, &site->enforce);
    else if (streq(key->name, "MaxNodeCount"))
        buf_number(out, MAX(site->network.max_node_count, cluster->nodes.count));
    else if (streq(key->name, "PreemptType") && streq(text_base_name(site->preemption.type), "none"))
        buf_puts(out, NONE);
    else if (streq(key->name, "SuspendTime") && site->power.times.suspend_time_s == UNLIMITED)
        buf_puts(out, "INFINITE");
    else
        key_format(out, key, site, site->origins);
}

static void spell(struct buf *value, const struct style *style)
{
    if (style->spelling == ZERO_OR_ONE) {
        bool is_yes = streq(value->data, "YES");
        buf_resize(value, 0);
        buf_number(value, is_yes);
    }
    for (char *at = value->data; *at && (style->spelling == CAPITALS || style->spelling == SMALL_LETTERS); at++)
        *at = (char)(style->spelling == CAPITALS ? toupper : tolower)((unsigned char)*at);
    if (style->unit && parse_u32(value->data, &(uint32_t){0}))
        buf_printf(value, " %s", style->unit);
}

static void add_numbered(struct arena *arena, const struct settings *site, const char *key,
                         struct setting_list *settings)
{
    SCOPED(words, newest_first);
    for (const struct origin *origin = origin_find(site->origins, key); origin;
         origin = origin_find(origin->earlier, key))
        VEC_PUSH(&newest_first, origin->text);
    for (size_t i = 0; i < newest_first.count; i++) {
        const char *text = newest_first.items[newest_first.count - 1 - i];
        setting_list_add(arena, settings, arena_printf(arena, "%s[%zu]", key, i), text)->as_written = (char *)text;
    }
}

static void add_key(struct arena *arena, const struct cluster *cluster, const struct key *key,
                    struct setting_list *settings)
{
    SCOPED(buf, value);
    struct style style = find_style(key->name);
    if (style.spelling == NUMBERED) {
        add_numbered(arena, &cluster->settings, key->name, settings);
        return;
    }
    write_value(&value, cluster, key);
    if (!value.size && list_has(RARE_KEYS, key->name))
        return;
    if (!value.size || streq(value.data, NONE)) {
        buf_resize(&value, 0);
        buf_puts(&value, text_or(style.unset, NONE));
    }
    if (!streq(value.data, NONE))
        spell(&value, &style);
    setting_list_add(arena, settings, key->name, value.data)->as_written =
        (char *)origin_text(cluster->settings.origins, key->name);
}

void conf_show_site(struct arena *arena, const struct cluster *cluster, struct setting_list *settings)
{
    const struct job_defaults *defaults = &cluster->settings.defaults;
    for (const struct key *key = site_keys.rows; key < site_keys.rows + site_keys.count; key++)
        if (key->type != KEY_OBSOLETE && key->type != KEY_ALIAS && key->type != KEY_SECRET)
            add_key(arena, cluster, key, settings);
    if (defaults->mem_per_cpu == MEMORY_NOT_SET && defaults->mem_per_node == MEMORY_NOT_SET)
        setting_list_add(arena, settings, "DefMemPerNode", "UNLIMITED");
    if (defaults->max_mem_per_cpu == MEMORY_NOT_SET && defaults->max_mem_per_node == MEMORY_NOT_SET)
        setting_list_add(arena, settings, "MaxMemPerNode", "UNLIMITED");
    conf_show_gpu_defaults(arena, defaults, settings);
    setting_list_add(arena, settings, "SLURM_CONF", cluster->path);
    setting_list_add(arena, settings, "SLURM_VERSION", SLURM_VERSION);
}
