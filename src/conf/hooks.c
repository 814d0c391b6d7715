/* The site's programs and Lua scripts, and which of them are to be run. */
#include <unistd.h>

#include "base/files.h"
#include "conf/loader.h"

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
    {"HealthCheckProgram", offsetof(struct hooks, health_check)},
    {"UnkillableStepProgram", offsetof(struct hooks, unkillable)},
};

/* With links followed. Of a pattern, the folder that it looks in counts. */
static bool lies_inside(struct arena *arena, const char *path, const char *folder)
{
    char real_path[PATH_MAX], real_folder[PATH_MAX];
    if (!realpath(strpbrk(path, "*?[") ? path_parent(arena, path) : path, real_path) || !realpath(folder, real_folder))
        return false;
    size_t size = strlen(real_folder);
    return !strncmp(real_path, real_folder, size) && (real_path[size] == '/' || !real_path[size]);
}

static void note_skipped(struct loader *loader, const struct origin *origin, const char *why)
{
    problem_warning(loader->problems, origin, "", "skipped in emulation: %s", why);
    problem_name(loader->problems, "skipped-hook", NULL, NULL);
}

static const char *settle_path(struct loader *loader, const struct origin *origin)
{
    const struct cluster *cluster = loader->cluster;
    const char *folder = path_parent(loader->arena, cluster->path),
               *path = path_join(loader->arena, folder, origin->text);
    if (!*origin->text || strcaseeq(origin->text, "none"))
        return "";
    if (!cluster->emulated || lies_inside(loader->arena, path, folder))
        return path;
    note_skipped(loader, origin, "it is not a file in the config's folder");
    return "";
}

/* One on each line, in the order in which they were given. */
static const char *settle_program(struct loader *loader, const char *key, bool repeats)
{
    const char *paths = "";
    for (const struct origin *origin = origin_find(loader->cluster->settings.origins, key); origin;
         origin = repeats ? origin_find(origin->earlier, key) : NULL) {
        const char *path = settle_path(loader, origin);
        paths = arena_printf(loader->arena, "%s%s%s", path, *path && *paths ? "\n" : "", paths);
    }
    return paths;
}

/* The path of the script, if the key names the Lua plugin. */
static const char *settle_script(struct loader *loader, const char *key, const char *name)
{
    SCOPED(words, plugins);
    const struct cluster *cluster = loader->cluster;
    const struct origin *origin = origin_find(cluster->settings.origins, key);
    const char *folder = path_parent(loader->arena, cluster->path), *path = "";
    text_split(loader->arena, origin ? origin->text : "", ",", &plugins);
    VEC_EACH (plugin, &plugins) {
        if (strcaseeq(text_base_name(*plugin), "lua"))
            path = path_join(loader->arena, folder, name);
        else if (!strcaseeq(text_base_name(*plugin), "none"))
            problem_warning(loader->problems, origin, "", "Berth does not act on %s: it has only the lua plugin",
                            *plugin);
    }
    if (*path && cluster->emulated && !lies_inside(loader->arena, path, folder)) {
        note_skipped(loader, origin, arena_printf(loader->arena, "the config's folder has no %s", name));
        return "";
    }
    if (*path && access(path, R_OK) != 0)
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
    hooks->serial = list_has_ignoring_case(origin_text(settings->origins, "PrologFlags"), "Serial");
    hooks->timeout_s = hooks->timeout_s ? hooks->timeout_s : UNLIMITED;
    hooks->prolog_timeout_s = hooks->prolog_timeout_s ? hooks->prolog_timeout_s : hooks->timeout_s;
    hooks->epilog_timeout_s = hooks->epilog_timeout_s ? hooks->epilog_timeout_s : hooks->timeout_s;
    if (loader->cluster->emulated && mail)
        note_skipped(loader, mail, "no mail is sent");
    if (loader->cluster->emulated)
        hooks->mail = "";
}
