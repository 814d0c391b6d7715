/* cgroup.conf, and the keys of slurm.conf that bear on confinement. */
#include "lib/conf/loader.h"

#define SET(name, type, member, ...)                                                                                   \
    {                                                                                                                  \
        name, type, offsetof(struct confinement, member), __VA_ARGS__                                                  \
    }

// clang-format off
static const struct key rows[] = {
    SET("AllowedRAMSpace", KEY_PERCENT, ram_percent, "100"),
    SET("AllowedSwapSpace", KEY_PERCENT, swap_percent, "0"),
    SET("CgroupPlugin", KEY_CHOICE, plugin, "autodetect", "autodetect,disabled,cgroup/v1,cgroup/v2"),
    SET("ConstrainCores", KEY_YES_NO, cores, "NO"),
    SET("ConstrainDevices", KEY_YES_NO, devices, "YES", .differs = "the default is yes"),
    SET("ConstrainRAMSpace", KEY_YES_NO, ram, "NO"),
    SET("ConstrainSwapSpace", KEY_YES_NO, swap, "NO"),
    SET("MaxRAMPercent", KEY_PERCENT, max_ram_percent, "100"),
    SET("MaxSwapPercent", KEY_PERCENT, max_swap_percent, "100"),
    SET("MemorySwappiness", KEY_NUMBER, swappiness, "UNLIMITED"),
    SET("MinRAMSpace", KEY_MEGABYTES, least_ram_mb, "30"),
    {"CgroupMountpoint", KEY_NOTED}, {"EnableControllers", KEY_NOTED}, {"EnableExtraControllers", KEY_NOTED},
    {"IgnoreSystemd", KEY_NOTED}, {"IgnoreSystemdOnFailure", KEY_NOTED}, {"SignalChildrenProcesses", KEY_NOTED},
    {"SystemdTimeout", KEY_NOTED}, {"CgroupSlice", KEY_NOTED}, {"CgroupJobIdPaths", KEY_NOTED},
    {"CgroupAutomount", KEY_NOTED}, {"CgroupReleaseAgentDir", KEY_NOTED}, {"TaskAffinity", KEY_NOTED},
    {"AllowedDevicesFile", KEY_OBSOLETE}, {"AllowedKmemSpace", KEY_OBSOLETE}, {"MaxKmemPercent", KEY_OBSOLETE},
    {"MinKmemSpace", KEY_OBSOLETE}, {"ConstrainKmemSpace", KEY_UNUSED, 0, "no", "kernel memory counts as the job's"},
};
// clang-format on

const struct key_table cgroup_keys = {.where = "in cgroup.conf", .rows = rows, .count = COUNT(rows)};

/* "30", or "task=30,energy=0". */
static uint32_t read_sample_period(const struct settings *settings)
{
    enum { LONGEST_S = 5 };
    const struct origin *origin = origin_find(settings->origins, "JobAcctGatherFrequency");
    const char *text = origin ? origin->text : "";
    const char *task = strcasestr(text, "task=");
    uint64_t seconds;
    if (task)
        text = task + strlen("task=");
    return scan_number(&text, LONGEST_S, &seconds) && seconds ? (uint32_t)seconds : LONGEST_S;
}

void cgroup_conf_read(struct loader *loader, struct line_reader *reader)
{
    struct settings *settings = &loader->cluster->settings;
    struct confinement *confinement = &settings->confinement;
    struct key_target target = {
        .table = &cgroup_keys,
        .record = confinement,
        .origins = &confinement->origins,
        .arena = loader->arena,
        .problems = loader->problems,
    };
    SCOPED(lines, lines);
    keys_set_defaults(&target);
    lines_read_optional(reader, "cgroup.conf", &lines);
    VEC_EACH (line, &lines)
        for (size_t i = 0; i < line->count; i++)
            keys_set(&target, &line->entries[i]);

    confinement->no_cgroups = streq(confinement->plugin, "disabled");
    settings->sample_period_s = read_sample_period(settings);
    settings->over_memory_kill =
        list_has_ignoring_case(origin_text(settings->origins, "JobAcctGatherParams"), "OverMemoryKill");
    bool has_gpus = false;
    VEC_EACH (node, &loader->cluster->nodes)
        has_gpus |= strcasestr(node->gres, "gpu") != NULL;
    if (!has_gpus || (confinement->devices && !confinement->no_cgroups))
        return;
    problem_warning(loader->problems,
                    origin_find(confinement->origins, confinement->devices ? "CgroupPlugin" : "ConstrainDevices"),
                    "remove it to fence them", "a job can then use GPUs that it was not given");
    problem_name(loader->problems, "devices-not-fenced", NULL, NULL);
}
