#include "daemon/supervisor/spawn/container/podman_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOTE "BERTH_KEEP_MOUNTS"

void podman_mounts_keep(struct env *env)
{
    env_put(env, NOTE "=1");
}

/* A shell in Podman's namespaces, which says its id on `line` and stays until that closes. This process's working
 * folder may not be there. */
static _Noreturn void exec_shell(const char *podman, struct env *env, int line)
{
    const char *words[] = {podman, "--cgroup-manager=cgroupfs", "unshare", "/bin/sh", "-c", "echo $$; read -r _", NULL};
    if (dup2(line, STDIN_FILENO) >= 0 && dup2(line, STDOUT_FILENO) >= 0 && chdir("/") == 0) {
        closefrom(STDERR_FILENO + 1);
        execve(podman, (char *const *)words, env_array(env));
    }
    _exit(1);
}

/* -1 if Podman fails, which it will have said. */
static int open_user_namespace(const char *podman, struct env *env)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0)
        exec_shell(podman, env, ends[1]);
    close(ends[1]);
    char said[32] = "";
    const char *at = said;
    uint64_t shell;
    int fd = -1;
    if (read(ends[0], said, sizeof(said) - 1) > 0 && scan_number(&at, INT32_MAX, &shell) && *at == '\n')
        fd = open(arena_printf(&env->arena, "/proc/%d/ns/user", (int)shell), O_RDONLY | O_CLOEXEC);
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return fd;
}

bool podman_mounts_enter(const char *podman, struct env *env, struct error *err)
{
    if (!env_get(env, NOTE))
        return true;
    SCOPED_FD users = open_user_namespace(podman, env);
    if (users < 0)
        return FAIL(err, "cannot find Podman's user namespace");
    env_put(env, "_CONTAINERS_USERNS_CONFIGURED=done");
    env_set(env, "_CONTAINERS_ROOTLESS_UID", "%u", geteuid());
    env_set(env, "_CONTAINERS_ROOTLESS_GID", "%u", getegid());
    if (setns(users, CLONE_NEWUSER) != 0 || unshare(CLONE_NEWNS) != 0)
        return FAIL(err, "cannot join Podman's user namespace: %s", strerror(errno));
    return true;
}
