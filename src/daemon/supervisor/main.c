/* berth-supervisor STATE NODE, which an agent starts. For each listening socket that arrives on standard input it
 * forks a supervisor, which saves an exec on every job. It exits with the agent; the supervisors go on. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "daemon/supervisor/core/user_search.h"
#include "daemon/supervisor/extern/port.h"
#include "daemon/supervisor/supervisor.h"
#include "daemon/supervisor/trial.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/procfs.h"
#include "lib/statedir/paths.h"
#include "lib/wire/features.h"
#include "lib/wire/socket.h"

/* After which a spare loads the name service's libraries. While jobs come closer together than that, their users are
 * mostly among the recent ones, and a smaller process is quicker to fork. */
enum { IDLE_MS = 1000 };

/* A session of its own keeps the job from the agent's fate, and as a subreaper it keeps even orphans in its tree.
 * Returns the descriptor of its signals, or -1. */
static int stand_alone(void)
{
    SCOPED_FD null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(null, STDIN_FILENO) < 0 || setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return -1;
    sigset_t signals;
    supervisor_list_signals(&signals);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* The agent connects before it sends the socket here, though a stranger may have been quicker. */
static bool accept_agent(int listener, struct channel *agent)
{
    for (int fd; (fd = socket_accept(listener)) >= 0; close(fd)) {
        struct ucred peer;
        if (socket_peer(fd, &peer) && peer.uid == geteuid()) {
            channel_open(agent, fd);
            return true;
        }
    }
    return false;
}

static bool is_launch(const Message *message)
{
    return message->body_case == MESSAGE__BODY_ORDER && message->order->kind_case == ORDER__KIND_LAUNCH;
}

/* A launch or a trial. NULL if the agent has gone, or has been told that this release cannot obey it. */
static const Message *await_work(struct channel *agent, struct arena *arena)
{
    if (poll(&(struct pollfd){.fd = agent->fd, .events = POLLIN}, 1, IDLE_MS) == 0)
        user_search_warm_up();
    const Message *message;
    do
        message = channel_receive(agent, arena, -1);
    while (message && !is_launch(message) && message->body_case != MESSAGE__BODY_TRIAL);

    struct error err;
    if (!message || features_check(message, "the node's supervisor", &err))
        return message;
    frame_put_failure(&agent->out, &err);
    channel_flush(agent);
    return NULL;
}

/* Nothing is freed or closed before the exit: whoever waits for a connection to close, but for the job's srun or
 * salloc, waits for this process to go. */
static _Noreturn void become_supervisor(struct local_node *node, int listener)
{
    struct arena arena = {0};
    struct channel agent = {0};
    int signals = stand_alone();
    if (signals < 0 || !recent_users_keep_from_children(node->recent_users) || !accept_agent(listener, &agent))
        _exit(1);
    node->start_ticks = process_start_ticks(getpid());
    const Message *work = await_work(&agent, &arena);
    if (!work)
        _exit(0);
    if (work->body_case == MESSAGE__BODY_TRIAL) {
        if (trial_passes(node, work->trial))
            channel_send(&agent, EMPTY_MESSAGE(TRIAL_PASSED, trial_passed));
        _exit(0);
    }

    Launch *launch = work->order->launch;
    struct run run;
    if (!run_init(&run, node, launch))
        _exit(1);
    if (run.is_head)
        launch->allocation->job->head_port = port_reserve(run.job->id);
    struct supervisor *supervisor = supervisor_new(&run, listener, signals, &agent);
    while (!supervisor_is_done(supervisor))
        supervisor_turn(supervisor);
    supervisor_dismiss_owner(supervisor);
    _exit(0);
}

static void list_ignored_signals(sigset_t *ignored)
{
    sigemptyset(ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(ignored, number);
    }
    sigdelset(ignored, SIGCHLD); /* which each supervisor takes back */
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: berth-supervisor STATE NODE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct local_node node = {
        .name = argv[2],
        .state_dir = argv[1],
        .dir = state_node_dir(&arena, argv[1], argv[2]),
        .programs_dir = path_of_programs(&arena),
        .recent_users = recent_users_new(),
        .boot_id = machine_boot_id(&arena),
    };
    log_follow(state_agent_log(&arena, node.dir));
    signal(SIGCHLD, SIG_IGN);
    list_ignored_signals(&node.ignored_signals);
    tzset();
    mallopt(M_ARENA_MAX, 1); /* or the thread that looks a user up would map a heap of its own */

    for (int listener; (listener = socket_receive_fd(STDIN_FILENO)) >= 0; close(listener)) {
        pid_t pid = fork();
        if (pid == 0)
            become_supervisor(&node, listener);
        int cause = errno;
        if (pid < 0) /* see forker_take_failure() in the agent */
            send(STDIN_FILENO, &cause, sizeof(cause), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    return 0;
}
