#include "agent/spawner.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "proto/socket.h"

static bool start_forker(struct spawner *spawner)
{
    SCOPED(arena, arena);
    int ends[2];
    fd_close(&spawner->socket);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    char *program = path_join(&arena, path_of_programs(&arena), "berth-supervisor");
    char *arguments[] = {program, (char *)spawner->state, (char *)spawner->node, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    int failure = posix_spawn(&spawner->pid, program, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    spawner->socket = ends[0];
    errno = failure;
    return !failure;
}

bool spawner_start(struct spawner *spawner, int listener)
{
    return socket_send_fd(spawner->socket, listener) ||
           (start_forker(spawner) && socket_send_fd(spawner->socket, listener));
}

void spawner_stop(struct spawner *spawner)
{
    fd_close(&spawner->socket);
    if (spawner->pid)
        waitpid(spawner->pid, NULL, 0);
}
