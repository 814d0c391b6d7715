#include "lib/hooks/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/spawn.h"

int hooks_start(const char *state, pid_t *pid)
{
    SCOPED(arena, arena);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-hooks"), state, NULL};
    *pid = spawn_program(
        &(struct spawn){.arguments = arguments, .fd = &(struct spawn_fd){ends[1], HOOKS_FD}, .group = SPAWN_OWN_GROUP});
    fd_close(&ends[1]);
    if (*pid < 0) {
        *pid = 0;
        fd_close(&ends[0]);
    }
    return ends[0];
}
