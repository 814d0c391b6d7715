#include "daemon/supervisor/job/pam_session.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/spawn.h"

/* Returns its id, or -1 with errno set. */
static pid_t start_program(const struct run *run, int *socket)
{
    SCOPED(arena, arena);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    *socket = ends[0];
    SCOPED_FD theirs = ends[1];
    const char *arguments[] = {path_join(&arena, run->node->programs_dir, "berth-session"), run->spec->user, NULL};
    return spawn_program(&(struct spawn){
        .arguments = arguments,
        .fd = &(struct spawn_fd){.from = theirs, .to = STDIN_FILENO},
        .group = SPAWN_OWN_GROUP,
        .resets_signals = true,
    });
}

static bool await_answer(const struct run *run, int *socket, struct session_answer *answer, struct error *err)
{
    pid_t pid = start_program(run, socket);
    if (pid < 0)
        return FAIL(err, "UsePAM needs berth-session, which cannot be run: %s", strerror(errno));
    uint32_t timeout_s = run->site->prolog_timeout_s;
    if (poll(&(struct pollfd){.fd = *socket, .events = POLLIN}, 1, (int)MIN(timeout_s, INT_MAX / 1000) * 1000) != 1) {
        kill(-pid, SIGKILL);
        return FAIL(err, "PAM had not opened a session after %u s, and was stopped", timeout_s);
    }
    if (recv(*socket, answer, sizeof(*answer), 0) != sizeof(*answer))
        return FAIL(err, "the process that opens PAM's session was lost");
    return true;
}

bool pam_session_open(const struct run *run, int *socket, struct session_limits *limits, enum blame *blame,
                      struct error *err)
{
    struct session_answer answer;
    *socket = -1;
    if (!run->launch->uses_pam)
        return true;
    bool has_answered = await_answer(run, socket, &answer, err);
    if (has_answered && !*answer.failure) {
        *limits = answer.limits;
        return true;
    }
    if (has_answered)
        error_set(err, "on %s, the PAM service \"slurm\" refused %s a session: %.200s", run->node->name,
                  run->spec->user, answer.failure);
    *blame = has_answered ? BLAME_JOB : BLAME_SCRIPT;
    fd_close(socket);
    return false;
}
