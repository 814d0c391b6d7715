#include "lib/conf/slurm_conf/power.h"

#include "lib/base/files.h"
#include "lib/conf/slurm_conf/hooks.h"
#include "lib/model/node_lists.h"

/* Slurm does not start without the name of its controller. */
static bool may_be_a_working_site(const struct loader *loader)
{
    char path[PATH_MAX];
    if (loader_site_key(loader, "SlurmctldHost") || loader_site_key(loader, "ControlMachine"))
        return true;
    return !realpath(loader->cluster->path, path) || text_after(path, "/etc/");
}

/* NULL if nothing but the place of the program could keep it from being run. */
static const char *why_skipped(const struct loader *loader, bool could_stop_this_machine)
{
    if (!loader->cluster->emulated)
        return NULL;
    if (could_stop_this_machine)
        return "an emulated node never stops or reboots this machine";
    return may_be_a_working_site(loader) ? "it could switch the site's real nodes" : NULL;
}

static void read_program(struct loader *loader, const struct origin *origin, bool reboots, struct power_action *action)
{
    SCOPED(words, words);
    text_split(loader->arena, origin->text, " \t", &words);
    if (!words.count) {
        problem_error(loader->problems, origin, "write the path of a program", "the value is missing");
        return;
    }
    const char *skipped = why_skipped(loader, reboots || action->runs_on_node);
    if (skipped) {
        hooks_note_skipped(loader, origin, skipped);
        return;
    }
    struct origin path = *origin;
    path.text = words.items[0];
    words.items[0] = hooks_settle_path(loader, &path);
    action->words = arena_copy(loader->arena, words.items, words.count * sizeof(*words.items));
    action->word_count = *words.items[0] ? words.count : 0;
}

static void read_action(struct loader *loader, const struct line *line, struct power_action *action)
{
    const struct origin *location = NULL, *program = NULL;
    action->name = line->entries->text;
    for (const struct origin *entry = line->entries + 1; entry < line->entries + line->count; entry++) {
        if (strcaseeq(entry->key, "Location"))
            location = entry;
        else if (strcaseeq(entry->key, "Program"))
            program = entry;
        else
            problem_error(loader->problems, entry, "it takes Location and Program",
                          "there is no such key on a PowerAction line");
    }
    if (!*action->name || cluster_find_power_action(loader->cluster, action->name))
        problem_error(loader->problems, line->entries, "", "each action needs a name of its own");
    if (!program || !location || !list_has_ignoring_case("slurmctld,slurmd", location->text)) {
        problem_error(loader->problems, line->entries, "write PowerAction=NAME Location=slurmctld|slurmd Program=PATH",
                      "the line is not complete");
        return;
    }
    action->runs_on_node = strcaseeq(location->text, "slurmd");
    read_program(loader, program, false, action);
}

static void read_actions(struct loader *loader, const struct lines *lines)
{
    struct power_rules *rules = &loader->cluster->settings.power;
    size_t count = 0;
    VEC_EACH (line, lines)
        count += strcaseeq(line->entries->key, "PowerAction");
    struct power_action *actions = ARENA_NEW(loader->arena, struct power_action, count);
    rules->actions = actions;
    VEC_EACH (line, lines) {
        if (strcaseeq(line->entries->key, "PowerAction")) {
            read_action(loader, line, &actions[rules->action_count]);
            rules->action_count++;
        }
    }
}

static bool has_parameter(const struct loader *loader, const char *word)
{
    return list_has_ignoring_case(origin_text(loader->cluster->settings.origins, "SlurmctldParameters"), word);
}

static const struct power_action *settle_action(struct loader *loader, const char *key)
{
    const struct origin *origin = loader_site_key(loader, key);
    if (!origin || !*origin->text)
        return NULL;
    const struct power_action *named = cluster_find_power_action(loader->cluster, origin->text);
    if (named && named->runs_on_node && text_after(key, "Resume"))
        problem_error(loader->problems, origin, "give the action Location=slurmctld",
                      "a node that is off cannot run a program");
    if (named)
        return named;
    bool reboots = streq(key, "RebootProgram");
    struct power_action *action = ARENA_NEW(loader->arena, struct power_action, 1);
    action->name = key;
    action->runs_on_node = reboots && !has_parameter(loader, "reboot_from_controller");
    read_program(loader, origin, reboots, action);
    return action;
}

/* A node has its own value of the key, or else the greatest among its partitions, or else the site's. */
static void settle_time(struct cluster *cluster, const char *key, size_t offset)
{
#define TIME_OF(times) (*(uint32_t *)((char *)(times) + offset))
    bool *is_set = xcalloc(cluster->nodes.count, sizeof(bool));
    VEC_EACH (partition, &cluster->partitions) {
        if (!origin_find(partition->origins, key))
            continue;
        for (const uint32_t *index = partition->nodes; index < partition->nodes + partition->node_count; index++) {
            struct node *node = &cluster->nodes.items[*index];
            if (!origin_find(node->origins, key))
                TIME_OF(&node->power) = MAX(TIME_OF(&node->power), TIME_OF(&partition->power));
            is_set[*index] = true;
        }
    }
    VEC_EACH (node, &cluster->nodes)
        if (!is_set[node - cluster->nodes.items] && !origin_find(node->origins, key))
            TIME_OF(&node->power) = TIME_OF(&cluster->settings.power.times);
    free(is_set);
#undef TIME_OF
}

static void check_exclusions(struct loader *loader)
{
    const struct power_rules *rules = &loader->cluster->settings.power;
    SCOPED(node_groups, groups);
    SCOPED(words, partitions);
    SCOPED(words, states);
    struct error err;
    if (!node_groups_read(loader->cluster, rules->excluded_nodes, &groups, &err))
        (err.code == ERR_INVALID_NODE_NAME ? problem_warning : problem_error)(
            loader->problems, loader_site_key(loader, "SuspendExcNodes"), err.hint, "%s", err.text);
    text_split(loader->arena, rules->excluded_partitions, ",", &partitions);
    VEC_EACH (name, &partitions)
        if (!cluster_find_partition(loader->cluster, *name))
            problem_warning(loader->problems, loader_site_key(loader, "SuspendExcParts"), "",
                            "there is no partition %s", *name);
    text_split(loader->arena, rules->excluded_states, ",", &states);
    VEC_EACH (state, &states)
        if (!list_has_ignoring_case(EXCLUDABLE_STATES, *state))
            problem_warning(loader->problems, loader_site_key(loader, "SuspendExcStates"),
                            "write some of " EXCLUDABLE_STATES, "there is no state %s", *state);
}

static void read_parameters(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    const struct origin *parameters = loader_site_key(loader, "SlurmctldParameters");
    settings->power.idles_on_suspend = has_parameter(loader, "idle_on_node_suspend");
    settings->power.keeps_exclusions =
        list_has_ignoring_case(origin_text(settings->origins, "ReconfigFlags"), "KeepPowerSaveSettings");
    settings->allows_user_triggers = has_parameter(loader, "allow_user_triggers");
    if (parameters && strcasestr(parameters->text, "max_powered_nodes"))
        problem_unsupported(loader->problems, parameters, "",
                            "Berth does not act on max_powered_nodes: any number of nodes may be on");
}

void power_settle(struct loader *loader, const struct lines *lines)
{
    struct cluster *cluster = loader->cluster;
    struct power_rules *rules = &cluster->settings.power;
    read_parameters(loader);
    read_actions(loader, lines);
    rules->suspend = settle_action(loader, "SuspendProgram");
    rules->resume = settle_action(loader, "ResumeProgram");
    rules->resume_fail = settle_action(loader, "ResumeFailProgram");
    rules->reboot = settle_action(loader, "RebootProgram");
    settle_time(cluster, "SuspendTime", offsetof(struct power_times, suspend_time_s));
    settle_time(cluster, "SuspendTimeout", offsetof(struct power_times, suspend_timeout_s));
    settle_time(cluster, "ResumeTimeout", offsetof(struct power_times, resume_timeout_s));
    VEC_EACH (node, &cluster->nodes) {
        node->is_cloud = strcaseeq(origin_text(node->origins, "State"), "CLOUD");
        if (rules->suspend && rules->resume && node->power.suspend_time_s != UNLIMITED)
            rules->is_automatic = true;
    }
    check_exclusions(loader);
}
