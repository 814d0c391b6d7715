#include "lib/conf/slurm_conf/hooks.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/statedir/reserved_ids.h"

#define DEFAULT_COMPLETION_LOG "/var/log/slurm_jobcomp.log"

static const struct {
    const char *key;
    size_t offset;
    bool repeats; /* the key may be given several times */
} programs[] = {
    {"Prolog", offsetof(struct hooks, prolog), true},
    {"Epilog", offsetof(struct hooks, epilog), true},
    {"TaskProlog", offsetof(struct hooks, task_prolog)},
    {"TaskEpilog", offsetof(struct hooks, task_epilog)},
    {"SrunProlog", offsetof(struct hooks, srun_prolog)},
    {"SrunEpilog", offsetof(struct hooks, srun_epilog)},
    {"PrologSlurmctld", offsetof(struct hooks, controller_prolog), true},
    {"EpilogSlurmctld", offsetof(struct hooks, controller_epilog), true},
    {"ResvProlog", offsetof(struct hooks, reservation_prolog)},
    {"ResvEpilog", offsetof(struct hooks, reservation_epilog)},
    {"HealthCheckProgram", offsetof(struct hooks, health_check)},
    {"UnkillableStepProgram", offsetof(struct hooks, unkillable)},
};

/* With links followed. Of a pattern, the directory that it looks in counts. */
static bool lies_inside(struct arena *arena, const char *path, const char *dir)
{
    char real_path[PATH_MAX], real_dir[PATH_MAX];
    if (!realpath(strpbrk(path, "*?[") ? path_parent(arena, path) : path, real_path) || !realpath(dir, real_dir))
        return false;
    size_t size = strlen(real_dir);
    return !strncmp(real_path, real_dir, size) && (real_path[size] == '/' || !real_path[size]);
}

void hooks_note_skipped(struct loader *loader, const struct origin *origin, const char *why)
{
    problem_warning(loader->problems, origin, "", "skipped in emulation: %s", why);
    problem_name(loader->problems, "skipped-hook", NULL, NULL);
}

bool hooks_may_use(struct loader *loader, const char *path)
{
    const struct cluster *cluster = loader->cluster;
    return !cluster->emulated || lies_inside(loader->arena, path, path_parent(loader->arena, cluster->path));
}

const char *hooks_settle_path(struct loader *loader, const struct origin *origin)
{
    const char *path = path_join(loader->arena, path_parent(loader->arena, loader->cluster->path), origin->text);
    if (!*origin->text || strcaseeq(origin->text, "none"))
        return "";
    if (hooks_may_use(loader, path))
        return path;
    hooks_note_skipped(loader, origin, "it is not a file in the config's folder");
    return "";
}

/* One on each line, in the order in which they were given. */
static const char *settle_program(struct loader *loader, const char *key, bool repeats)
{
    const char *paths = "";
    for (const struct origin *origin = loader_site_key(loader, key); origin;
         origin = origin_find(origin->earlier, key)) {
        const char *path = hooks_settle_path(loader, origin);
        paths = arena_printf(loader->arena, "%s%s%s", path, *path && *paths ? "\n" : "", paths);
        if (!repeats)
            break;
    }
    return paths;
}

/* A job_submit plugin may be all that keeps a site's rule, but for those of Slurm's own that only fill in or log. */
static void settle_plugin(struct loader *loader, const struct origin *origin, const char *name, bool follows_lua)
{
    struct hooks *hooks = &loader->cluster->settings.hooks;
    bool is_job_submit = streq(origin->key, "JobSubmitPlugins");
    if (is_job_submit && strcaseeq(name, "require_timelimit")) {
        hooks->needs_time_limit = true;
        hooks->needs_it_before_lua = !follows_lua;
    } else if (is_job_submit && !list_has_ignoring_case("all_partitions,defaults,logging,partition,pbs", name)) {
        problem_unenforced(loader->problems, origin, origin->key,
                           arena_printf(loader->arena, "jobs are taken without the checks of the plugin %s", name));
    } else {
        problem_unsupported(loader->problems, origin, "", "Berth does not act on %s: it does not have that plugin",
                            name);
    }
}

static const char *settle_completion_log(struct loader *loader)
{
    const struct cluster *cluster = loader->cluster;
    const struct origin *type = origin_find(cluster->settings.origins, "JobCompType");
    const struct origin *place = origin_find(cluster->settings.origins, "JobCompLoc");
    if (!type || !*type->text || strcaseeq(text_base_name(type->text), "none"))
        return "";
    if (!strcaseeq(text_base_name(type->text), "filetxt")) {
        problem_unsupported(loader->problems, type, "jobcomp/filetxt writes them to a file, and sacct has them all",
                            "Berth does not act on this: no record of a job's end is sent there");
        return "";
    }
    const char *dir = path_parent(loader->arena, cluster->path);
    const char *path = path_join(loader->arena, dir, place && *place->text ? place->text : DEFAULT_COMPLETION_LOG);
    bool is_new = lstat(path, &(struct stat){0}) != 0;
    if (!cluster->emulated || lies_inside(loader->arena, is_new ? path_parent(loader->arena, path) : path, dir))
        return path;
    hooks_note_skipped(loader, place ? place : type, "the file is not in the config's folder");
    return "";
}

/* The path of the script, if the key names the Lua plugin. */
static const char *settle_script(struct loader *loader, const char *key, const char *name)
{
    SCOPED(words, plugins);
    const struct cluster *cluster = loader->cluster;
    const struct origin *origin = origin_find(cluster->settings.origins, key);
    const char *dir = path_parent(loader->arena, cluster->path);
    const char *path = "";
    if (!origin)
        return "";
    text_split(loader->arena, origin->text, ",", &plugins);
    VEC_EACH (plugin, &plugins) {
        if (strcaseeq(text_base_name(*plugin), "lua"))
            path = path_join(loader->arena, dir, name);
        else if (!strcaseeq(text_base_name(*plugin), "none"))
            settle_plugin(loader, origin, text_base_name(*plugin), *path != '\0');
    }
    if (*path && cluster->emulated && !lies_inside(loader->arena, path, dir)) {
        hooks_note_skipped(loader, origin, arena_printf(loader->arena, "the config's folder has no %s", name));
        return "";
    }
    if (!*path || access(path, R_OK) == 0)
        return path;
    bool is_run_by_root =
        errno == EACCES && streq(key, "JobSubmitPlugins") && uid_is_reserved(geteuid(), RESERVED_CONTROLLER);
    if (!is_run_by_root)
        problem_warning(loader->problems, origin, "", "%s cannot be read, so every job will be refused", path);
    return path;
}

void hooks_settle(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    struct hooks *hooks = &settings->hooks;
    const struct origin *mail = origin_find(settings->origins, "MailProg");
    for (size_t i = 0; i < COUNT(programs); i++)
        *(const char **)((char *)hooks + programs[i].offset) =
            settle_program(loader, programs[i].key, programs[i].repeats);
    hooks->job_submit = settle_script(loader, "JobSubmitPlugins", "job_submit.lua");
    hooks->cli_filter = settle_script(loader, "CliFilterPlugins", "cli_filter.lua");
    const char *prolog_flags = origin_text(settings->origins, "PrologFlags");
    hooks->serial = list_has_ignoring_case(prolog_flags, "Serial");
    hooks->requeue_on_prolog_failure = list_has_ignoring_case(prolog_flags, "ForceRequeueOnFail");
    settings->history.completion_log = settle_completion_log(loader);
    if (!hooks->timeout_s)
        hooks->timeout_s = UNLIMITED;
    if (!hooks->prolog_timeout_s)
        hooks->prolog_timeout_s = hooks->timeout_s;
    if (!hooks->epilog_timeout_s)
        hooks->epilog_timeout_s = hooks->timeout_s;
    if (loader->cluster->emulated) {
        if (mail)
            hooks_note_skipped(loader, mail, "no mail is sent");
        hooks->mail = "";
    }
}
