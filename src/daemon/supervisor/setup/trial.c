/* For a node that was drained because it could not start a job: tries what a launch needs, without a job. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"

/* The room is that of a journal and an ordinary script. */
enum { ROOM_BYTES = 64 << 10, LONGEST_TRIAL_S = 60 };

static bool can_write(struct supervisor *supervisor)
{
    const char *path = path_join(&supervisor->arena, supervisor->dir, ".trial");
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    unlink(path);
    return fd >= 0 && fd_write_all(fd, ARENA_NEW(&supervisor->arena, char, ROOM_BYTES), ROOM_BYTES);
}

static bool can_fork(void)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(0);
    return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

static bool can_fence(struct supervisor *supervisor, const Trial *trial)
{
    SCOPED(words, denied);
    SCOPED(words, absent);
    struct error unused;
    struct cgroup base = fence_base(trial->cgroup_bases);
    const char *name = arena_printf(&supervisor->arena, "berth.trial.%d", getpid());
    struct cgroup group = cgroup_child(&supervisor->arena, &base, name);
    for (size_t i = 0; i < trial->n_device_files; i++)
        VEC_PUSH(&denied, trial->device_files[i]);
    bool ok = cgroup_make(&group, &unused) && cgroup_deny(&group, &denied, &absent, &unused);
    fence_remove(&group);
    return ok;
}

void trial_make(struct supervisor *supervisor, const Trial *trial)
{
    struct error unused;
    alarm(LONGEST_TRIAL_S); /* a name service may hang */
    supervisor->user = (struct user){.uid = trial->uid};
    if (trial->cgroup_bases && can_write(supervisor) && script_dir_allows_programs(supervisor) && can_fork() &&
        user_look_up(&supervisor->arena, &supervisor->user, trial->has_name, &unused) && can_fence(supervisor, trial))
        channel_send(&supervisor->agent->channel, EMPTY_MESSAGE(TRIAL_PASSED, trial_passed));
}
