/* Reads the files in order, and works out the site's settings. */
#include "lib/base/files.h"
#include "lib/conf/conf.h"
#include "lib/conf/loader.h"
#include "lib/launch/rlimits.h"
#include "lib/model/gres.h"

static bool starts(const struct line *line, const char *key)
{
    return strcaseeq(line->entries->key, key);
}

static void read_site_line(struct loader *loader, const struct line *line, const struct key_target *site)
{
    if (starts(line, "NodeName"))
        nodes_add(loader, line);
    else if (starts(line, "NodeSet"))
        node_set_add(loader, line);
    else if (starts(line, "FrontendName"))
        problem_warning(loader->problems, line->entries, "", "front ends are obsolete; jobs run on their own nodes");
    else if (!starts(line, "PartitionName") && !starts(line, "DownNodes"))
        for (size_t i = 0; i < line->count; i++)
            keys_set(site, &line->entries[i]);
}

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
    for (size_t i = 0; i < COUNT(flags); i++)
        if (strcaseeq(flags[i].name, word))
            return *flags[i].flag = true;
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
            problem_warning(loader->problems, origin, "", "Berth does not act on %s", *word);
        else
            problem_error(loader->problems, origin,
                          "the usual values are CR_Core_Memory, CR_Core, CR_CPU_Memory and CR_CPU",
                          "there is no parameter %s", *word);
    }
    if (strstr(settings->select_type, "linear")) {
        settings->cpu_unit = UNIT_NODE;
        settings->track_memory &= origin != NULL;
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
        ok &= !*entry->type;
        VEC_PUSH(&cluster->licenses, (struct license){entry->name, entry->count});
    }
    if (!ok)
        problem_error(loader->problems, origin, "write name:count,name:count", "the value is not valid");
}

static uint32_t read_limits(struct loader *loader, const char *key, uint32_t mask)
{
    const struct origin *origin = origin_find(loader->cluster->settings.origins, key);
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

    const struct origin *stored = origin_find(settings->origins, "AccountingStoreFlags");
    if (stored &&
        (list_has_ignoring_case(stored->text, "job_script") || list_has_ignoring_case(stored->text, "job_env")))
        problem_warning(loader->problems, stored, "",
                        "Berth does not act on job_script or job_env: it keeps both only until MinJobAge");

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
    settings->kill_invalid_depend = list_has_ignoring_case(settings->dependency_parameters, "kill_invalid_depend") ||
                                    list_has_ignoring_case(settings->scheduler_parameters, "kill_invalid_depend");
    settings->holds_on_prolog_failure =
        !list_has_ignoring_case(settings->scheduler_parameters, "nohold_on_prolog_fail");
}

static void derive_settings(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    read_select(loader);
    read_licenses(loader);
    read_flags(loader);
    read_parameters(settings);
    policy_settle(loader);
    hooks_settle(loader);
    network_settle(loader);
    settings->backfill = strstr(settings->scheduler_type, "backfill");
    settings->propagated_limits = read_limits(loader, "PropagateResourceLimits", UINT32_MAX) &
                                  ~read_limits(loader, "PropagateResourceLimitsExcept", 0);
    settings->first_job_id = MAX(1, MIN(settings->first_job_id, INT32_MAX));
}

static void read_slurm_conf(struct loader *loader, struct line_reader *reader)
{
    struct cluster *cluster = loader->cluster;
    struct key_target site = {
        .table = &site_keys,
        .record = &cluster->settings,
        .origins = &cluster->settings.origins,
        .arena = loader->arena,
        .problems = loader->problems,
    };
    SCOPED(lines, lines);
    size_t errors = loader->problems->errors;
    keys_set_defaults(&site);
    nodes_begin(loader);
    lines_read(reader, cluster->path, &lines);
    for (size_t i = 0; loader->source->added && i < loader->source->added->count; i++)
        lines_add(reader, loader->source->added->items[i], (struct where){ADDED_LINES, (unsigned)i + 1}, &lines);
    const struct line *last_partition = NULL;
    VEC_EACH (line, &lines) {
        read_site_line(loader, line, &site);
        if (starts(line, "PartitionName"))
            last_partition = line;
    }
    derive_settings(loader);
    nodes_add_joined(loader);
    nodes_index(loader);

    /* These may stand before the nodes that they name. */
    partitions_begin(loader);
    VEC_EACH (line, &lines) {
        if (starts(line, "PartitionName"))
            partition_add(loader, line, line == last_partition);
        else if (starts(line, "DownNodes"))
            nodes_mark_down(loader, line);
    }

    struct origin file = {.at = {cluster->path, 0}};
    if (loader->problems->errors == errors && !cluster->nodes.count && !cluster->settings.network.max_node_count)
        problem_error(
            loader->problems, &file,
            "add a line such as NodeName=node1 CPUs=8 RealMemory=32000, or set MaxNodeCount if all are to join",
            "there are no nodes");
    else if (loader->problems->errors == errors && !cluster->partitions.count)
        problem_warning(loader->problems, &file, "add PartitionName=main Nodes=ALL Default=YES",
                        "there are no partitions, so no job can run");
}

struct cluster *conf_load(const struct conf_source *source, struct problems *problems)
{
    const char *path = source->path;
    bool emulated = source->emulated;
    size_t errors = problems->errors;
    struct cluster *cluster = xcalloc(1, sizeof(*cluster));
    struct loader loader = {.cluster = cluster, .arena = &cluster->arena, .problems = problems, .source = source};
    struct line_reader reader = {
        .arena = loader.arena,
        .problems = problems,
        .dir = path_parent(loader.arena, path),
        .confined = emulated,
        .examiner = source->examiner,
        .texts = &cluster->texts,
        .earlier = source->earlier ? &source->earlier->texts : NULL,
    };
    cluster->path = arena_strdup(loader.arena, path);
    cluster->emulated = emulated;
    VEC_PUSH(&cluster->gpu_types, "");
    read_slurm_conf(&loader, &reader);

    SCOPED(lines, gres_lines);
    lines_read_optional(&reader, "gres.conf", &gres_lines);
    gres_assign(&loader, &gres_lines);
    cgroup_conf_read(&loader, &reader);
    topology_conf_read(&loader, &reader);
    slurmdbd_conf_read(&loader, &reader);
    plugstack_conf_read(&loader, &reader);
    if (!emulated && !source->examiner && !source->earlier)
        problems_refuse_unenforced(problems, &cluster->settings);

    cluster->nodes_as_read = arena_copy(loader.arena, cluster->nodes.items, cluster->nodes.count * sizeof(struct node));
    cluster->partitions_as_read =
        arena_copy(loader.arena, cluster->partitions.items, cluster->partitions.count * sizeof(struct partition));
    if (problems->errors == errors || source->examiner)
        return cluster;
    cluster_free(cluster);
    return NULL;
}

void conf_drop_amendments(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->nodes.count; i++)
        cluster->nodes.items[i] = ((const struct node *)cluster->nodes_as_read)[i];
    for (size_t i = 0; i < cluster->partitions.count; i++)
        cluster->partitions.items[i] = ((const struct partition *)cluster->partitions_as_read)[i];
}
