#include "cmd/doctor/host/launching.h"

#include <errno.h>
#include <unistd.h>

#include "lib/node/private_folders.h"
#include "lib/statedir/network_fs.h"
#include "lib/statedir/paths.h"

static struct where place_of(const struct visit *visit, const char *key)
{
    const struct origin *origin = origin_find(visit->cluster->settings.origins, key);
    return origin ? origin->at : (struct where){visit->cluster->path};
}

static void check_base_path(const struct visit *visit, const char *path)
{
    struct error err;
    struct where at = place_of(visit, "NamespaceType");
    SCOPED_FD base = base_path_open(path, MISSING_FAIL, &err);
    bool is_missing = base < 0 && errno == ENOENT;
    if (base < 0 && errno != EACCES && !(is_missing && visit->node->job_namespace->makes_base_paths))
        visit_report(visit, "base-path-unfit", SEVERITY_ERROR, at, NULL, "No job can start here, since Berth %s.%s",
                     err.text, is_missing ? " Make the folder, or set AutoBasePath=true." : "");
    const char *kind = network_fs_of(visit->arena, path);
    if (kind)
        visit_report(visit, "base-path-on-network", SEVERITY_WARNING, at, NULL,
                     "The BasePath %s is on a network file system (%s), so each job's /tmp is too. Name a folder on a "
                     "local disk.",
                     path, kind);
}

static void check_scripts(const struct visit *visit, const JobNamespace *space)
{
    const char *paths[] = {space->init_script, space->clone_script, space->clone_epilog};
    for (size_t i = 0; i < COUNT(paths); i++) {
        if (!*paths[i] || strpbrk(paths[i], "*?[") || access(paths[i], X_OK) == 0)
            continue;
        if (errno != EACCES || geteuid() == 0)
            visit_report(visit, "namespace-script-missing", SEVERITY_ERROR, place_of(visit, "NamespaceType"), NULL,
                         "%s cannot be run (%s), so the first job will drain this node.", paths[i], strerror(errno));
    }
}

/* systemd has one for binfmt_misc on most machines. */
static const char *find_automount(const struct visit *visit)
{
    SCOPED(words, lines);
    text_split(visit->arena, visit_read(visit, "/proc/mounts"), "\n", &lines);
    VEC_EACH (line, &lines) {
        SCOPED(words, fields);
        text_split(visit->arena, *line, " ", &fields);
        if (fields.count < 3 || !streq(fields.items[2], "autofs"))
            continue;
        if (!text_after(fields.items[1], "/proc/") && !list_has("/boot,/boot/efi,/efi", fields.items[1]))
            return fields.items[1];
    }
    return NULL;
}

static void check_namespace(const struct visit *visit, const JobNamespace *space)
{
    SCOPED(words, base_paths);
    base_paths_list(visit->arena, space, state_node_dir(visit->arena, "", visit->node->name), &base_paths);
    VEC_EACH (path, &base_paths)
        check_base_path(visit, *path);
    check_scripts(visit, space);
    const char *automount = space->is_shared ? NULL : find_automount(visit);
    if (automount)
        visit_report(visit, "automount-not-shared", SEVERITY_WARNING, place_of(visit, "NamespaceType"), NULL,
                     "%s is mounted on demand, and a job does not see what is mounted after it has started. Set "
                     "Shared=true.",
                     automount);
}

void check_launching(const struct visit *visit)
{
    if (!visit->node)
        return;
    if (visit->node->job_namespace)
        check_namespace(visit, visit->node->job_namespace);
}
