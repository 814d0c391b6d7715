#include "daemon/supervisor/trial.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/confine/imex.h"
#include "daemon/supervisor/job/job_namespace.h"
#include "daemon/supervisor/job/script.h"
#include "lib/base/files.h"
#include "lib/cgroup/devices.h"

/* The bytes are those of a journal and an ordinary script. */
enum { TRIAL_BYTES = 64 << 10, LONGEST_TRIAL_S = 60 };

static bool can_write(struct arena *arena, const char *dir)
{
    const char *path = path_join(arena, dir, ".trial");
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    unlink(path);
    return fd >= 0 && fd_write_all(fd, ARENA_NEW(arena, char, TRIAL_BYTES), TRIAL_BYTES);
}

static bool can_fork(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

static bool can_look_up(struct arena *arena, const Trial *trial)
{
    struct error ignored;
    return user_look_up(arena, &(struct user){.uid = trial->uid}, trial->has_name, &ignored);
}

static bool can_confine(struct arena *arena, const Trial *trial)
{
    if (!trial->cgroup_bases)
        return false;
    SCOPED(words, denied);
    SCOPED(words, absent);
    for (size_t i = 0; i < trial->n_device_files; i++)
        VEC_PUSH(&denied, trial->device_files[i]);
    struct cgroup base = confine_base(trial->cgroup_bases);
    struct cgroup cgroup = cgroup_child(arena, &base, arena_printf(arena, "berth.trial.%d", getpid()));
    struct error ignored;
    bool ok = cgroup_make(&cgroup, &ignored) && cgroup_deny(&cgroup, &denied, &absent, &ignored);
    cgroup_remove_all(&cgroup);
    return ok && imex_check_driver(trial->imex_channel_count, &ignored);
}

bool trial_passes(const struct local_node *node, const Trial *trial)
{
    SCOPED(arena, arena);
    alarm(LONGEST_TRIAL_S);
    if (!can_write(&arena, node->dir) || !script_dir_allows_programs(node->dir))
        return false;
    return can_fork() && can_look_up(&arena, trial) && can_confine(&arena, trial) &&
           job_namespace_try(node, trial->job_namespace);
}
