#include "lib/conf/slurm_conf/settings.h"

#include "lib/conf/slurm_conf/hooks.h"
#include "lib/conf/slurm_conf/launching.h"
#include "lib/conf/slurm_conf/network.h"
#include "lib/conf/slurm_conf/policy.h"
#include "lib/conf/slurm_conf/steps.h"
#include "lib/launch/rlimits.h"
#include "lib/model/gres.h"

static bool read_select_word(struct settings *settings, const char *word)
{
    static const struct {
        const char *name;
        enum cpu_unit unit;
        bool memory;
    } units[] = {
        {"CR_CPU", UNIT_THREAD, false},    {"CR_CPU_Memory", UNIT_THREAD, true},
        {"CR_Core", UNIT_CORE, false},     {"CR_Core_Memory", UNIT_CORE, true},
        {"CR_Socket", UNIT_SOCKET, false}, {"CR_Socket_Memory", UNIT_SOCKET, true},
        {"CR_Memory", UNIT_THREAD, true},
    };
    for (size_t i = 0; i < COUNT(units); i++) {
        if (strcaseeq(units[i].name, word)) {
            settings->cpu_unit = units[i].unit;
            settings->track_memory = units[i].memory;
            return true;
        }
    }
    word = text_or(text_after(word, "CR_"), word);
    const struct {
        const char *name;
        bool *flag;
    } flags[] = {
        {"ONE_TASK_PER_CORE", &settings->one_task_per_core},
        {"LLN", &settings->least_loaded},
        {"Pack_Nodes", &settings->pack_nodes},
        {"CORE_DEFAULT_DIST_BLOCK", &settings->fill_sockets},
        {"ENFORCE_BINDING_GRES", &settings->enforce_binding},
        {"LL_SHARED_GRES", &settings->spread_slices},
        {"MULTIPLE_SHARING_GRES_PJ", &settings->split_slices},
        {"ONE_TASK_PER_SHARING_GRES", &settings->one_task_per_shared_gpu},
    };
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (strcaseeq(flags[i].name, word)) {
            *flags[i].flag = true;
            return true;
        }
    }
    return list_has_ignoring_case("NONE,other_cons_res,other_cons_tres", word);
}

static void read_select(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    const struct origin *origin = origin_find(settings->origins, "SelectTypeParameters");
    SCOPED(words, words);
    text_split(loader->arena, settings->select_parameters, ",", &words);
    settings->cpu_unit = UNIT_CORE;
    VEC_EACH (word, &words) {
        if (read_select_word(settings, *word))
            continue;
        if (strcaseeq(*word, "CR_NO_DIST_TOPO_BLOCK"))
            problem_unsupported(loader->problems, origin, "", "Berth does not act on %s", *word);
        else
            problem_error(loader->problems, origin,
                          "the usual values are CR_Core_Memory, CR_Core, CR_CPU_Memory and CR_CPU",
                          "there is no parameter %s", *word);
    }
    if (strstr(settings->select_type, "linear")) {
        settings->cpu_unit = UNIT_NODE;
        if (!origin)
            settings->track_memory = false;
    }
}

static void read_licenses(struct loader *loader)
{
    struct cluster *cluster = loader->cluster;
    const struct origin *origin = origin_find(cluster->settings.origins, "Licenses");
    char *text = arena_strdup(loader->arena, cluster->settings.licenses);
    for (char *star = text; (star = strchr(star, '*'));) /* the older separator */
        *star = ':';
    SCOPED(gres_list, list);
    bool ok = gres_parse(loader->arena, text, NULL, &list);
    VEC_EACH (entry, &list) {
        if (*entry->type)
            ok = false;
        VEC_PUSH(&cluster->licenses, (struct license){entry->name, entry->count});
    }
    if (!ok)
        problem_error(loader->problems, origin, "write name:count,name:count", "the value is not valid");
}

static uint32_t read_limits(struct loader *loader, const char *key, uint32_t mask)
{
    const struct origin *origin = loader_site_key(loader, key);
    struct error err;
    if (origin && *origin->text && !limits_parse(origin->text, &mask, &err))
        problem_error(loader->problems, origin, err.hint, "%s", err.text);
    return mask;
}

static void read_flags(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    const char *kept = origin_text(settings->origins, "ReconfigFlags");
    if (list_has_ignoring_case(kept, "KeepPartInfo"))
        settings->kept_on_reconfigure = KEEP_PARTITION_INFO;
    else if (list_has_ignoring_case(kept, "KeepPartState"))
        settings->kept_on_reconfigure = KEEP_PARTITION_STATE;

    const char *stored = origin_text(settings->origins, "AccountingStoreFlags");
    settings->history.keeps_scripts = list_has_ignoring_case(stored, "job_script");
    settings->history.keeps_environments = list_has_ignoring_case(stored, "job_env");

    SCOPED(buf, ignored);
    for (const struct origin *line = origin_find(settings->origins, "IgnoreKeys"); line;
         line = origin_find(line->earlier, "IgnoreKeys")) {
        buf_separate(&ignored, ",");
        buf_puts(&ignored, line->text);
    }
    settings->ignored_keys = arena_strdup(loader->arena, buf_text(&ignored));
}

static void read_parameters(struct settings *settings)
{
    settings->use_interactive_step = list_has_ignoring_case(settings->launch_parameters, "use_interactive_step");
    settings->binds_tasks = !list_has_ignoring_case("none,task/none", settings->task_plugin);
    settings->oom_kill_step = list_has_ignoring_case(settings->task_parameters, "OOMKillStep");
    settings->whole_hetjob = list_has_ignoring_case(settings->scheduler_parameters, "whole_hetjob");
    settings->kill_invalid_depend = list_has_ignoring_case(settings->dependency_parameters, "kill_invalid_depend") ||
                                    list_has_ignoring_case(settings->scheduler_parameters, "kill_invalid_depend");
    settings->holds_on_prolog_failure =
        !list_has_ignoring_case(settings->scheduler_parameters, "nohold_on_prolog_fail");
}

void settings_derive(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    read_select(loader);
    read_licenses(loader);
    read_flags(loader);
    read_parameters(settings);
    policy_settle(loader);
    hooks_settle(loader);
    launching_settle(loader);
    network_settle(loader);
    steps_settle(loader);
    settings->backfill = strstr(settings->scheduler_type, "backfill");
    settings->propagated_limits = read_limits(loader, "PropagateResourceLimits", UINT32_MAX) &
                                  ~read_limits(loader, "PropagateResourceLimitsExcept", 0);
    settings->first_job_id = MAX(1, MIN(settings->first_job_id, INT32_MAX));
}
