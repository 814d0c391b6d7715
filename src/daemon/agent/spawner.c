#include "daemon/agent/spawner.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/wire/socket.h"

static bool start_forker(struct spawner *spawner)
{
    SCOPED(arena, arena);
    int ends[2];
    fd_close(&spawner->forker);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    const char *program = path_join(&arena, path_of_programs(&arena), "berth-supervisor");
    const char *arguments[] = {program, spawner->state, spawner->node, NULL};
    pid_t pid = spawn_program(&(struct spawn){.arguments = arguments, .fd = &(struct spawn_fd){ends[1], STDIN_FILENO}});
    fd_close(&ends[1]);
    spawner->forker = ends[0];
    if (pid < 0)
        return false;
    spawner->pid = pid;
    return true;
}

int spawner_failure(const struct spawner *spawner)
{
    int cause;
    return recv(spawner->forker, &cause, sizeof(cause), MSG_DONTWAIT) == sizeof(cause) ? cause : 0;
}

bool spawner_prepare(struct spawner *spawner)
{
    if (spawner->spare >= 0 && poll(&(struct pollfd){.fd = spawner->spare, .events = POLLIN}, 1, 0) == 0)
        return true;
    if (spawner->spare >= 0)
        spawner_failure(spawner); /* of the spare, which no job was given */
    fd_close(&spawner->spare);
    SCOPED_FD listener = socket_listen(spawner->spare_path);
    spawner->spare = listener < 0 ? -1 : socket_connect(spawner->spare_path);
    if (spawner->spare >= 0 && !socket_send_fd(spawner->forker, listener) &&
        !(start_forker(spawner) && socket_send_fd(spawner->forker, listener)))
        fd_close(&spawner->spare);
    return spawner->spare >= 0;
}

int spawner_take(struct spawner *spawner, const char *path)
{
    if (!spawner_prepare(spawner) || rename(spawner->spare_path, path) != 0)
        fd_close(&spawner->spare);
    int line = spawner->spare;
    spawner->spare = -1;
    return line;
}

void spawner_stop(struct spawner *spawner)
{
    enum { EXIT_WAIT_MS = 1000 };
    if (spawner->spare >= 0 && shutdown(spawner->spare, SHUT_WR) == 0)
        poll(&(struct pollfd){.fd = spawner->spare, .events = POLLIN}, 1, EXIT_WAIT_MS);
    unlink(spawner->spare_path);
    fd_close(&spawner->spare);
    fd_close(&spawner->forker);
    if (spawner->pid)
        waitpid(spawner->pid, NULL, 0);
}
