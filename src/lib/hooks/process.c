#include "lib/hooks/process.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/statedir/paths.h"

int hooks_start(const char *state, pid_t *pid)
{
    SCOPED(arena, arena);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    char *path = path_join(&arena, path_of_programs(&arena), "berth-hooks");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], HOOKS_FD);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int trouble = posix_spawn(pid, path, &actions, &attributes, (char *[]){path, (char *)state, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (trouble)
        fd_close(&ends[0]);
    errno = trouble;
    return ends[0];
}

void hooks_write(const char *state, const ClientHooks *hooks)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    const char *path = state_client_hooks_file(&arena, state);
    record_pack(&packed, hooks);
    if (!*hooks->cli_filter && !*hooks->srun_prolog && !*hooks->srun_epilog)
        unlink(path);
    else if (!file_replace_bytes(path, packed.data, packed.size, 0644))
        log_line("cannot write %s: %s", path, strerror(errno));
}
