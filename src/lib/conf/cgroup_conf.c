#include "lib/conf/cgroup_conf.h"

#include "lib/conf/syntax/cgroup_keys.h"

/* "30", or "task=30,energy=0". */
static uint32_t read_sample_period(const struct settings *settings)
{
    enum { LONGEST_S = 5 };
    const char *text = origin_text(settings->origins, "JobAcctGatherFrequency");
    const char *task = strcasestr(text, "task=");
    if (task)
        text = task + strlen("task=");
    uint64_t seconds;
    if (scan_number(&text, LONGEST_S, &seconds) && seconds)
        return (uint32_t)seconds;
    return LONGEST_S;
}

void cgroup_conf_read(struct loader *loader, struct line_reader *reader)
{
    struct settings *settings = &loader->cluster->settings;
    struct confinement *confinement = &settings->confinement;
    struct key_target target = loader_target(loader, &cgroup_keys, confinement, &confinement->origins);
    SCOPED(lines, lines);
    keys_set_defaults(&target);
    lines_read_optional(reader, "cgroup.conf", &lines);
    VEC_EACH (line, &lines)
        keys_set_line(&target, line);

    confinement->no_cgroups = streq(confinement->plugin, "disabled");
    settings->sample_period_s = read_sample_period(settings);
    settings->over_memory_kill =
        list_has_ignoring_case(origin_text(settings->origins, "JobAcctGatherParams"), "OverMemoryKill");
    bool has_gpus = false;
    VEC_EACH (node, &loader->cluster->nodes)
        if (strcasestr(node->gres, "gpu"))
            has_gpus = true;
    if (!has_gpus || (confinement->devices && !confinement->no_cgroups))
        return;
    problem_warning(loader->problems,
                    origin_find(confinement->origins, confinement->devices ? "CgroupPlugin" : "ConstrainDevices"),
                    "remove it to fence them", "a job can then use GPUs that it was not given");
    problem_name(loader->problems, "devices-not-fenced", NULL, NULL);
}
