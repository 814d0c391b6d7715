#include "daemon/agent/forker.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/wire/socket.h"

struct forker {
    struct arena arena;
    const char *state_dir, *node;
    const char *spare_path; /* where the spare listens */
    pid_t pid;              /* of the forking process; or 0 */
    int process, spare;     /* the connections to them, or -1 */
};

struct forker *forker_new(const char *state_dir, const char *node, const char *node_dir)
{
    struct forker *forker = xcalloc(1, sizeof(*forker));
    *forker = (struct forker){.state_dir = state_dir, .node = node, .process = -1, .spare = -1};
    forker->spare_path = path_join(&forker->arena, node_dir, ".spare.sock");
    return forker;
}

/* A spare says nothing, so a connection that can be read has closed. */
static bool await_spare_exit(const struct forker *forker, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = forker->spare, .events = POLLIN}, 1, timeout_ms) != 0;
}

void forker_free(struct forker *forker)
{
    enum { EXIT_WAIT_MS = 1000 };
    if (forker->spare >= 0 && shutdown(forker->spare, SHUT_WR) == 0)
        await_spare_exit(forker, EXIT_WAIT_MS);
    unlink(forker->spare_path);
    fd_close(&forker->spare);
    fd_close(&forker->process);
    if (forker->pid)
        waitpid(forker->pid, NULL, 0);
    arena_done(&forker->arena);
    free(forker);
}

static bool start_process(struct forker *forker)
{
    SCOPED(arena, arena);
    int ends[2];
    fd_close(&forker->process);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    const char *program = path_join(&arena, path_of_programs(&arena), "berth-supervisor");
    const char *arguments[] = {program, forker->state_dir, forker->node, NULL};
    struct spawn_fd input = {.from = ends[1], .to = STDIN_FILENO};
    pid_t pid = spawn_program(&(struct spawn){.arguments = arguments, .fd = &input});
    fd_close(&ends[1]);
    forker->process = ends[0];
    if (pid < 0)
        return false;
    forker->pid = pid;
    return true;
}

static bool ask_for_fork(struct forker *forker, int listener)
{
    if (socket_send_fd(forker->process, listener))
        return true;
    return start_process(forker) && socket_send_fd(forker->process, listener);
}

int forker_take_failure(const struct forker *forker)
{
    int cause;
    if (recv(forker->process, &cause, sizeof(cause), MSG_DONTWAIT) != sizeof(cause))
        return 0;
    return cause;
}

bool forker_prepare(struct forker *forker)
{
    if (forker->spare >= 0) {
        if (!await_spare_exit(forker, 0))
            return true;
        forker_take_failure(forker); /* so that no job takes the spare's failure for its own */
        fd_close(&forker->spare);
    }
    SCOPED_FD listener = socket_listen(forker->spare_path);
    if (listener < 0)
        return false;
    forker->spare = socket_connect(forker->spare_path);
    if (forker->spare >= 0 && !ask_for_fork(forker, listener))
        fd_close(&forker->spare);
    return forker->spare >= 0;
}

int forker_take(struct forker *forker, const char *path)
{
    if (!forker_prepare(forker) || rename(forker->spare_path, path) != 0)
        fd_close(&forker->spare);
    int connection = forker->spare;
    forker->spare = -1;
    return connection;
}
