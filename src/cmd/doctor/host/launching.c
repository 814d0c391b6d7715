#include "cmd/doctor/host/launching.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/node/cpu_policy.h"
#include "lib/node/private_folders.h"
#include "lib/statedir/network_fs.h"
#include "lib/statedir/paths.h"

static struct where place_of(const struct visit *visit, const char *key)
{
    const struct origin *origin = origin_find(visit->cluster->settings.origins, key);
    if (!origin && streq(key, "NamespaceType"))
        origin = origin_find(visit->cluster->settings.origins, "JobContainerType");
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

static void check_tmp_disk(const struct visit *visit)
{
    struct statvfs facts;
    const char *path = visit->cluster->settings.launch.tmp_fs;
    uint64_t size_mb = statvfs(path, &facts) == 0 ? (uint64_t)facts.f_blocks * facts.f_frsize >> 20 : 0;
    if (size_mb < visit->node->tmp_mb)
        visit_report(visit, "tmp-disk-too-large", SEVERITY_WARNING, visit->node->at, NULL,
                     "TmpDisk is %" PRIu64 " MB, but TmpFS (%s) has %" PRIu64
                     " MB here, so a job may get less than its "
                     "--tmp. Slurm drains the node.",
                     visit->node->tmp_mb, path, size_mb);
}

static void check_governor(const struct visit *visit, enum cpu_governor governor)
{
    const char *dir = cpu_policy_find(visit->arena, 0);
    if (!dir || !cpu_policy_has_governor(dir, governor))
        visit_report(visit, "cpu-governor-missing", SEVERITY_WARNING, place_of(visit, "CpuFreqDef"), NULL,
                     "CpuFreqDef has no effect here, since the kernel %s.",
                     dir ? "lacks that governor for these CPUs" : "has no driver that sets these CPUs' clocks");
}

static void check_pam(const struct visit *visit)
{
    if (!visit_has_file(visit, "/etc/pam.d/slurm") && visit_has_file(visit, "/etc/pam.d"))
        visit_report(visit, "pam-service-missing", SEVERITY_WARNING, place_of(visit, "UsePAM"), NULL,
                     "There is no /etc/pam.d/slurm, so jobs get the service \"other\", which may refuse them all.");
}

void check_launching(const struct visit *visit)
{
    if (!visit->node)
        return;
    if (visit->node->job_namespace)
        check_namespace(visit, visit->node->job_namespace);
    if (visit->cluster->settings.launch.uses_pam)
        check_pam(visit);
    if (visit->node->tmp_mb)
        check_tmp_disk(visit);
    if (visit->cluster->settings.launch.cpu_governor)
        check_governor(visit, visit->cluster->settings.launch.cpu_governor);
}
