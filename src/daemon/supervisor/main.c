/* berth-supervisor STATE NODE, which an agent starts. For each listening socket that arrives on standard input it
 * forks a supervisor, which saves an exec on every job. It exits with the agent; the supervisors go on. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

static _Noreturn void become_supervisor(struct supervisor *supervisor, int listener)
{
    SCOPED_FD null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    supervisor->listener = listener;
    supervise(supervisor);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: berth-supervisor STATE NODE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    struct supervisor supervisor = {.state = argv[1], .node = argv[2]};
    supervisor.dir = state_node_dir(&supervisor.arena, argv[1], argv[2]);
    supervisor.boot_id = machine_boot_id(&supervisor.arena);
    supervisor.programs = path_of_programs(&supervisor.arena);
    log_follow(state_agent_log(&supervisor.arena, supervisor.dir));
    signal(SIGCHLD, SIG_IGN);
    supervisor_warm_up();
    for (int listener; (listener = socket_receive_fd(STDIN_FILENO)) >= 0; close(listener)) {
        pid_t pid = fork();
        if (pid == 0)
            become_supervisor(&supervisor, listener);
        if (pid < 0) /* see spawner_failure() */
            send(STDIN_FILENO, &(int){errno}, sizeof(int), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    arena_done(&supervisor.arena);
    return 0;
}
