#include "daemon/supervisor/confine/private_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/keywords.h"
#include "lib/node/trusted_path.h"

// clang-format off
static const struct keywords flag_words = KEYWORDS(
    {"noatime", MS_NOATIME}, {"nodev", MS_NODEV}, {"nodiratime", MS_NODIRATIME}, {"noexec", MS_NOEXEC},
    {"nosuid", MS_NOSUID}, {"relatime", MS_RELATIME}, {"ro", MS_RDONLY});
// clang-format on

/* A folder that is opened before a mount can hide it. */
struct held {
    const char *path;
    int fd;
};

struct helds {
    struct held *items;
    size_t count, capacity;
};

static void helds_done(struct helds *helds)
{
    VEC_EACH (held, helds)
        fd_close(&held->fd);
    VEC_FREE(helds);
}

static int open_own_namespace(void)
{
    return open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
}

static bool fail_to_unshare(struct error *err)
{
    return FAIL(err, "cannot make a mount namespace for NamespaceType: %s%s", strerror(errno),
                errno == EPERM ? "; that needs root, with CAP_SYS_ADMIN" : "");
}

bool private_mounts_are_allowed(struct error *err)
{
    SCOPED_FD own = open_own_namespace();
    return (own >= 0 && setns(own, CLONE_NEWNS) == 0) || fail_to_unshare(err);
}

const char *private_mounts_target(struct arena *arena, const struct mount_plan *plan, const PrivateDir *dir)
{
    SCOPED(buf, path);
    bool has_fit_name = plan->user[strspn(plan->user, ".")] && !strchr(plan->user, '/');
    for (const char *at = dir->path; *at; at++) {
        if (at[0] != '%' || !at[1])
            buf_add(&path, at, 1);
        else if (*++at == 'j')
            buf_number(&path, plan->job_id);
        else if (has_fit_name)
            buf_puts(&path, plan->user);
        else
            buf_number(&path, plan->uid);
    }
    return arena_strdup(arena, buf_text(&path));
}

/* ---- One folder ---- */

static bool mount_tmpfs(const PrivateDir *dir, int target)
{
    SCOPED(arena, arena);
    SCOPED(words, options);
    SCOPED(buf, data);
    text_split(&arena, dir->options, ", ", &options);
    VEC_EACH (option, &options) {
        if (keyword_find(&flag_words, *option))
            continue;
        buf_separate(&data, ",");
        buf_puts(&data, *option);
    }
    unsigned long flags = flags_parse(&flag_words, dir->options) | MS_NOSUID | MS_NODEV;
    return mount("tmpfs", path_of_fd(&arena, target), "tmpfs", flags, buf_text(&data)) == 0;
}

static bool mount_folder(int source, int target)
{
    SCOPED(arena, arena);
    return mount(path_of_fd(&arena, source), path_of_fd(&arena, target), NULL, MS_BIND, NULL) == 0;
}

/* A bind mount takes no flags at first. The limits that it has from its source are kept. */
static bool restrict_mount(const char *path, const PrivateDir *dir, struct error *err)
{
    SCOPED(arena, arena);
    unsigned long flags = flags_parse(&flag_words, dir->options);
    if (!flags)
        return true;
    struct statvfs facts;
    SCOPED_FD mounted = trusted_path_open(path, MISSING_FAIL, err);
    if (mounted < 0 || fstatvfs(mounted, &facts) != 0)
        return false;
    flags |= facts.f_flag & (ST_RDONLY | ST_NOSUID | ST_NODEV | ST_NOEXEC); /* which have the values of MS_* */
    return mount(NULL, path_of_fd(&arena, mounted), NULL, MS_REMOUNT | MS_BIND | flags, NULL) == 0;
}

static bool mount_dir(const struct mount_plan *plan, const PrivateDir *dir, int source, struct error *err)
{
    SCOPED(arena, arena);
    const char *path = private_mounts_target(&arena, plan, dir);
    SCOPED_FD target = trusted_path_open(path, plan->space->is_emulated ? MISSING_FAIL : MISSING_ARE_MADE, err);
    if (target < 0 && plan->space->is_emulated)
        return true;
    if (target < 0) {
        error_prefix(err, "cannot give the job its own ");
        return false;
    }
    if (dir->is_tmpfs ? mount_tmpfs(dir, target) : mount_folder(source, target) && restrict_mount(path, dir, err))
        return true;
    return FAIL(err, "cannot mount the job's own %s: %s", path, strerror(errno));
}

/* ---- The whole ---- */

static bool hold(struct helds *helds, const char *path, struct error *err)
{
    int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    VEC_PUSH(helds, (struct held){path, fd});
    return !path || fd >= 0 || FAIL(err, "cannot open %s: %s", path, strerror(errno));
}

/* The job needs its script, the sockets and the commands, also where those are in /tmp. */
static bool hold_own_folders(struct arena *arena, const struct local_node *node, struct helds *helds, struct error *err)
{
    const char *paths[] = {node->state_dir, node->programs_dir};
    for (size_t i = 0; i < COUNT(paths); i++) {
        char real[PATH_MAX];
        if (realpath(paths[i], real) && !hold(helds, arena_strdup(arena, real), err))
            return false;
        if (!hold(helds, paths[i], err))
            return false;
    }
    return true;
}

/* No process of the user's has been in the namespace yet, so the way there is as root makes it. */
static bool show_if_hidden(const struct held *held, struct error *err)
{
    if (access(held->path, F_OK) == 0)
        return true;
    SCOPED_FD target = trusted_path_open(held->path, MISSING_ARE_MADE, err);
    if (target >= 0 && mount_folder(held->fd, target))
        return true;
    return FAIL(err, "cannot let the job see %s: %s", held->path, strerror(errno));
}

static bool mount_all(const struct mount_plan *plan, bool *is_users, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(helds, sources);
    SCOPED(helds, own);
    const JobNamespace *space = plan->space;
    if (mount(NULL, "/", NULL, MS_REC | (space->is_shared ? MS_SLAVE : MS_PRIVATE), NULL) != 0)
        return FAIL(err, "cannot part the job's mounts from the node's: %s", strerror(errno));
    if (!hold_own_folders(&arena, plan->node, &own, err))
        return false;
    for (size_t i = 0; i < space->n_dirs; i++)
        if (!hold(&sources, plan->sources[i], err))
            return false;
    for (size_t i = 0; i < space->n_dirs; i++) {
        if (mount_dir(plan, space->dirs[i], sources.items[i].fd, err))
            continue;
        *is_users = strstr(space->dirs[i]->path, "%u") != NULL;
        return false;
    }
    VEC_EACH (held, &own)
        if (!show_if_hidden(held, err))
            return false;
    return true;
}

int private_mounts_make(const struct mount_plan *plan, bool *is_users, struct error *err)
{
    *is_users = false;
    SCOPED_FD before = open_own_namespace();
    if (before < 0 || unshare(CLONE_NEWNS) != 0) {
        fail_to_unshare(err);
        return -1;
    }
    int made = open_own_namespace();
    bool ok = made >= 0 ? mount_all(plan, is_users, err) : fail_to_unshare(err);
    if (setns(before, CLONE_NEWNS) != 0)
        ok = FAIL(err, "cannot leave the job's mount namespace: %s", strerror(errno));
    if (!ok)
        fd_close(&made);
    return made;
}
