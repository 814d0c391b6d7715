#include "cmd/submit/x11_forward.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "cmd/submit/x11_screen.h"
#include "lib/client/supervisor.h"
#include "lib/model/job.h"
#include "lib/wire/fanout.h"
#include "lib/wire/splice.h"

/* The forwarder's socket to the command. It sends one struct error there, whose text is empty for a success. */
enum { COMMAND_FD = STDIN_FILENO };

/* Nothing is freed, since the process ends with it. */
struct forwarder {
    const char *state;
    const Job *job;
    X11Nodes wanted;
    uint32_t tree_width;
    struct screen screen;
    uint8_t cookie[X11_COOKIE_SIZE]; /* the job's */
    struct words nodes;
    struct fan fan;
    size_t unready; /* of those */
    struct error err;
};

static bool reach_program(const struct forwarder *forwarder, const char *node, uint32_t number, struct channel *line,
                          struct error *err)
{
    SCOPED(arena, arena);
    if (!supervisor_connect(forwarder->state, forwarder->job, node, line, err))
        return false;
    channel_send(line, MESSAGE(X11_TAKE, x11_take, number));
    const Message *answer = channel_receive(line, &arena, -1);
    if (answer && answer->body_case == MESSAGE__BODY_INPUT_TAKEN)
        return true;
    error_set(err, "a program on %s has lost its display", node);
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    return false;
}

static _Noreturn void carry(struct forwarder *forwarder, const char *node, uint32_t number)
{
    struct channel line = {0}, server = {0};
    struct error err;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fan_done(&forwarder->fan);
    if (reach_program(forwarder, node, number, &line, &err) &&
        screen_admit(&forwarder->screen, forwarder->cookie, &line, &server, &err))
        channels_splice(&line, &server);
    else
        say("error: X11 forwarding: %s", err.text);
    _exit(0);
}

static void on_message(void *context, size_t index, Message *message)
{
    struct forwarder *forwarder = context;
    const char *node = forwarder->nodes.items[index];
    Message__BodyCase kind = message ? message->body_case : MESSAGE__BODY__NOT_SET;
    if (kind == MESSAGE__BODY_X11_CALLER && fork() == 0)
        carry(forwarder, node, message->x11_caller);
    if (kind == MESSAGE__BODY_INPUT_TAKEN && forwarder->unready)
        forwarder->unready--;
    if (*forwarder->err.text || (message && kind != MESSAGE__BODY_FAILURE))
        return;
    if (message)
        failure_to_error(message->failure, &forwarder->err);
    else
        error_set(&forwarder->err, "the job has gone");
    error_prefix(&forwarder->err, "cannot forward X11 from %s: ", node);
}

/* False if the command has gone. */
static bool take_turn(struct forwarder *forwarder)
{
    SCOPED(arena, arena);
    size_t count = forwarder->fan.branches.count;
    struct pollfd *fds = ARENA_NEW(&arena, struct pollfd, count + 1);
    fan_watch(&forwarder->fan, true, fds);
    fds[count] = (struct pollfd){.fd = COMMAND_FD, .events = POLLIN};
    poll(fds, count + 1, -1);
    fan_serve(&forwarder->fan, fds, on_message, forwarder);
    return !fds[count].revents;
}

static void choose_nodes(const Job *job, X11Nodes wanted, struct words *nodes)
{
    job_node_names(job, nodes);
    if (wanted == X11_NODES__LAST_NODE)
        nodes->items[0] = nodes->items[nodes->count - 1];
    if (wanted != X11_NODES__ALL_NODES)
        nodes->count = 1;
}

static bool open_displays(struct forwarder *forwarder)
{
    if (!screen_find(&forwarder->screen, &forwarder->err))
        return false;
    if (getrandom(forwarder->cookie, X11_COOKIE_SIZE, 0) != X11_COOKIE_SIZE)
        return FAIL(&forwarder->err, "cannot get random numbers: %s", strerror(errno));
    signal(SIGCHLD, SIG_IGN);
    choose_nodes(forwarder->job, forwarder->wanted, &forwarder->nodes);
    Dial dial = dial_for(forwarder->job, &forwarder->nodes, forwarder->tree_width);
    fan_open(&forwarder->fan, forwarder->state, &dial);
    ProtobufCBinaryData cookie = {.len = X11_COOKIE_SIZE, .data = forwarder->cookie};
    fan_send(&forwarder->fan, MESSAGE(X11_OFFER, x11_offer, cookie));
    forwarder->unready = forwarder->nodes.count;
    while (forwarder->unready && !*forwarder->err.text)
        if (!take_turn(forwarder))
            return false;
    return !*forwarder->err.text;
}

/* It leaves the terminal's signals to the command, and holds none of its connections: the job ends with those. */
static _Noreturn void forward(struct forwarder *forwarder, int command)
{
    setsid();
    dup2(command, COMMAND_FD);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    bool is_open = open_displays(forwarder);
    send(COMMAND_FD, &forwarder->err, sizeof(forwarder->err), MSG_NOSIGNAL);
    while (is_open && take_turn(forwarder))
        continue;
    _exit(0);
}

static bool start_for(const char *state, const Job *job, const JobSpec *spec, const Site *site, struct error *err)
{
    if (!spec || !spec->x11 || spec->no_shell)
        return true;
    int ends[2]; /* the first stays open until this process ends */
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(err, "cannot forward X11: %s", strerror(errno));
    pid_t pid = fork();
    if (pid == 0)
        forward(&(struct forwarder){.state = state, .job = job, .wanted = spec->x11, .tree_width = site->tree_width},
                ends[1]);
    fd_close(&ends[1]);
    if (pid < 0 || recv(ends[0], err, sizeof(*err), 0) != sizeof(*err))
        return FAIL(err, "cannot forward X11: %s", pid < 0 ? strerror(errno) : "its process was lost");
    return !*err->text;
}

bool x11_forward_start(const char *state, const Allocation *allocation, struct error *err)
{
    for (size_t i = 0; i < allocation->n_components; i++)
        if (!start_for(state, allocation->components[i]->job, allocation->components[i]->spec, allocation->site, err))
            return false;
    return allocation->n_components || start_for(state, allocation->job, allocation->spec, allocation->site, err);
}
