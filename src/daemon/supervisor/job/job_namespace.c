#include "daemon/supervisor/job/job_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/supervisor/confine/private_mounts.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/node/private_folders.h"

struct folders {
    struct arena arena;
    struct mount_plan plan;
    Attempt attempt;
    struct words bases;
    struct words made; /* the run's folder in each of those */
};

static void folders_done(struct folders *folders)
{
    words_done(&folders->bases);
    words_done(&folders->made);
    arena_done(&folders->arena);
}

static void plan_folders(struct folders *folders, const struct mount_plan *plan, uint32_t attempt)
{
    folders->plan = *plan;
    folders->attempt = attempt_of(plan->job_id, attempt);
    base_paths_list(&folders->arena, plan->space, plan->node->dir, &folders->bases);
}

static void plan_for_run(struct folders *folders, const struct run *run)
{
    struct mount_plan plan = {
        .space = run->launch->job_namespace,
        .node = run->node,
        .job_id = run->job->id,
        .uid = run->launch->uid,
        .user = run->spec->user,
    };
    plan_folders(folders, &plan, run->job->attempt);
}

static bool make_folders(struct folders *folders, struct error *err)
{
    enum missing_folders missing = folders->plan.space->makes_base_paths ? MISSING_ARE_MADE : MISSING_FAIL;
    VEC_EACH (base, &folders->bases) {
        const char *folder =
            private_folder_make(&folders->arena, *base, missing, folders->plan.node->dir, &folders->attempt, err);
        if (!folder)
            return false;
        VEC_PUSH(&folders->made, folder);
    }
    return true;
}

/* /var/tmp is kept in _var_tmp. */
static const char *source_of(struct folders *folders, const PrivateDir *dir)
{
    struct arena *arena = &folders->arena;
    const char *base = base_path_of(arena, folders->plan.space, dir, folders->plan.node->dir);
    char *name = arena_strdup(arena, private_mounts_target(arena, &folders->plan, dir));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    for (size_t i = 0; !dir->is_tmpfs && i < folders->made.count; i++)
        if (streq(folders->bases.items[i], base))
            return path_join(arena, folders->made.items[i], name);
    return NULL;
}

/* An InitScript may have made one already. */
static bool make_sources(struct folders *folders, struct error *err)
{
    const JobNamespace *space = folders->plan.space;
    const char **sources = ARENA_NEW(&folders->arena, const char *, space->n_dirs);
    for (size_t i = 0; i < space->n_dirs; i++) {
        const char *path = sources[i] = source_of(folders, space->dirs[i]);
        if (path && ((mkdir(path, 0700) != 0 && errno != EEXIST) || lchown(path, folders->plan.uid, (gid_t)-1) != 0))
            return FAIL(err, "cannot make %s: %s", path, strerror(errno));
    }
    folders->plan.sources = sources;
    return true;
}

/* The folders on the way to a mount must be open to the user, whatever mask the daemons have. */
static int make_mounts(struct folders *folders, bool *is_users, struct error *err)
{
    mode_t mask = umask(022);
    int fd = make_sources(folders, err) ? private_mounts_make(&folders->plan, is_users, err) : -1;
    umask(mask);
    return fd;
}

/* `fd` is the namespace, or -1. */
static bool run_script(const char *title, const char *path, uint32_t timeout_s, struct env *env, int fd,
                       struct error *err)
{
    if (fd >= 0)
        env_set(env, "SLURM_NS", "/proc/%d/fd/%d", getpid(), fd);
    struct program program = {
        .title = title,
        .paths = path,
        .environment = env_array(env),
        .timeout_s = timeout_s,
        .output_fd = STDERR_FILENO,
    };
    bool ok = program_run(&program, err);
    env_unset(env, "SLURM_NS");
    return ok;
}

static bool fail_for(enum blame *blame, enum blame whose)
{
    *blame = whose;
    return false;
}

bool job_namespace_make(const struct run *run, struct env *env, int *fd, enum blame *blame, struct error *err)
{
    SCOPED(folders, folders);
    const JobNamespace *space = run->launch->job_namespace;
    *fd = -1;
    if (!space)
        return true;
    if (!private_mounts_are_allowed(err)) {
        if (space->is_emulated)
            log_line("job %u shares the machine's /tmp: %s", run->job->id, err->text);
        return space->is_emulated || fail_for(blame, BLAME_NODE);
    }
    plan_for_run(&folders, run);
    if (!make_folders(&folders, err))
        return fail_for(blame, BLAME_NODE);
    env_set_text(env, "SLURM_JOB_MOUNTPOINT_SRC", folders.made.count ? folders.made.items[0] : "");
    if (!run_script("InitScript", space->init_script, run->site->prolog_timeout_s, env, -1, err))
        return fail_for(blame, BLAME_SCRIPT);

    bool is_users = false;
    *fd = make_mounts(&folders, &is_users, err);
    if (*fd < 0)
        return fail_for(blame, is_users ? BLAME_JOB : BLAME_NODE);
    if (run_script("CloneNSScript", space->clone_script, space->clone_script_wait_s, env, *fd, err))
        return true;
    fd_close(fd);
    return fail_for(blame, BLAME_SCRIPT);
}

bool job_namespace_run_epilog(const struct run *run, struct env *env, int fd, struct error *err)
{
    const JobNamespace *space = run->launch->job_namespace;
    return fd < 0 || run_script("CloneNSEpilog", space->clone_epilog, space->clone_epilog_wait_s, env, fd, err);
}

/* A folder whose path has the job's id was made for it, and no other job will want it. It goes only if it is empty. */
static void remove_mount_point(struct folders *folders, const PrivateDir *dir)
{
    struct arena *arena = &folders->arena;
    struct error ignored;
    if (folders->plan.space->is_emulated)
        return;
    for (PrivateDir part = *dir; strstr(part.path, "%j"); part.path = (char *)path_parent(arena, part.path)) {
        const char *path = private_mounts_target(arena, &folders->plan, &part);
        SCOPED_FD parent = trusted_path_open(path_parent(arena, path), MISSING_FAIL, &ignored);
        if (parent >= 0)
            unlinkat(parent, text_base_name(path), AT_REMOVEDIR);
    }
}

static bool remove_folders(struct folders *folders, struct error *err)
{
    const JobNamespace *space = folders->plan.space;
    for (size_t i = 0; space && i < space->n_dirs; i++)
        remove_mount_point(folders, space->dirs[i]);
    return private_folders_remove(&folders->bases, folders->plan.node->dir, &folders->attempt, err);
}

bool job_namespace_remove_folders(const struct run *run, struct error *err)
{
    SCOPED(folders, folders);
    plan_for_run(&folders, run);
    return remove_folders(&folders, err);
}

/* As a job 0 of root's, without the folders that are each user's own. */
bool job_namespace_try(const struct local_node *node, const JobNamespace *space)
{
    SCOPED(folders, folders);
    struct error ignored;
    if (!space || !private_mounts_are_allowed(&ignored))
        return !space || space->is_emulated;
    JobNamespace common = *space;
    common.dirs = ARENA_NEW(&folders.arena, PrivateDir *, space->n_dirs);
    common.n_dirs = 0;
    for (size_t i = 0; i < space->n_dirs; i++)
        if (!strstr(space->dirs[i]->path, "%u"))
            common.dirs[common.n_dirs++] = space->dirs[i];
    plan_folders(&folders, &(struct mount_plan){.space = &common, .node = node, .user = "root"}, 0);
    SCOPED_FD fd = make_folders(&folders, &ignored) ? make_mounts(&folders, &(bool){false}, &ignored) : -1;
    remove_folders(&folders, &ignored);
    return fd >= 0;
}
