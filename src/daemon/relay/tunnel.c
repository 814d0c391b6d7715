/* A line between a command and a job on another machine. Each end is a process of its own, so that it outlives the
 * daemons. It becomes the user before it carries anything, and so a supervisor sees the user and not the relay. */
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/base/spawn.h"
#include "lib/net/tcp.h"
#include "lib/statedir/paths.h"
#include "lib/wire/fanout.h"
#include "lib/wire/socket.h"

/* A step waits 60 seconds for its srun. */
enum { SLOTS = 512, STRANGER_S = 20, PATIENCE_MS = 55000, TRY_MS = 10000, RETRY_MS = 250, LARGEST_DIAL = 4 << 20 };
enum { NO_GROUP = 65534, OWN_FD = STDERR_FILENO + 1 };

struct tunnel {
    const struct relay *relay;
    struct guard guard;
    struct arena arena;
    struct channel near, far;
    int64_t until_ms;
    struct error err;
};

int64_t *tunnel_make_slots(void)
{
    void *slots = mmap(NULL, SLOTS * sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        abort();
    return slots;
}

/* Returns as fork() does. In the child, the descriptor is OWN_FD and the relay's others are closed. */
static pid_t fork_tunnel(int fd)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before); /* or the child could take one with the relay's handlers */
    pid_t pid = fork();
    if (pid != 0) {
        if (pid < 0)
            log_refusal("cannot start a tunnel: %s", strerror(errno));
        sigprocmask(SIG_SETMASK, &before, NULL);
        close(fd);
        return pid;
    }
    setsid();
    dup2(fd, OWN_FD);
    closefrom(OWN_FD + 1);
    process_reset_signals();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    prctl(PR_SET_NAME, "berth-tunnel");
    alarm(STRANGER_S);
    return 0;
}

/* The machine's key stays in its memory, which the user must therefore never be able to read. */
static bool become(struct tunnel *tunnel, uid_t uid)
{
    munmap(tunnel->relay->strangers, SLOTS * sizeof(int64_t));
    prctl(PR_SET_DUMPABLE, 0);
    bool ok = uid == geteuid() ||
              (uid != (uid_t)-1 && setgroups(0, NULL) == 0 && setresgid(NO_GROUP, NO_GROUP, NO_GROUP) == 0 &&
               setresuid(uid, uid, uid) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0);
    return ok || FAIL(&tunnel->err, "the relay cannot act as user %u", uid);
}

static const Message *await_answer(struct tunnel *tunnel, struct channel *channel, int timeout_ms, bool *is_final)
{
    const Message *answer = channel_receive(channel, &tunnel->arena, timeout_ms);
    if (!answer)
        error_set(&tunnel->err, "%s", text_or(channel->cipher ? tls_trouble(channel) : "", strerror(errno)));
    else if (answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, &tunnel->err);
    *is_final = answer && !(answer->body_case == MESSAGE__BODY_FAILURE && answer->failure->away);
    return answer && answer->body_case != MESSAGE__BODY_FAILURE ? answer : NULL;
}

/* False once the time is up, or the command has gone. */
static bool pause_to_retry(const struct tunnel *tunnel)
{
    return poll(&(struct pollfd){OWN_FD, POLLRDHUP}, 1, RETRY_MS) == 0 && clock_steady_ms() < tunnel->until_ms;
}

static const Message *ask_controller(struct tunnel *tunnel, const Message *request, bool *is_final)
{
    SCOPED(channel, channel);
    int fd = socket_connect(state_controller_socket(&tunnel->arena, tunnel->relay->state));
    *is_final = false;
    error_set_code(&tunnel->err, ERR_NO_CONTACT);
    if (fd < 0)
        return NULL;
    channel_open(&channel, fd);
    channel_send(&channel, request);
    return await_answer(tunnel, &channel, TRY_MS + TRY_MS, is_final);
}

static const Dial *take_dial(struct tunnel *tunnel, struct channel *channel)
{
    channel_open(channel, OWN_FD);
    channel->largest = LARGEST_DIAL;
    if (channel == &tunnel->far)
        tls_accept(tunnel->relay->tls, channel);
    const Message *message = channel_receive(channel, &tunnel->arena, -1);
    channel->largest = 0;
    tunnel->until_ms = clock_steady_ms() + PATIENCE_MS;
    return message && message->body_case == MESSAGE__BODY_DIAL && message->dial->n_nodes ? message->dial : NULL;
}

static _Noreturn void refuse(struct tunnel *tunnel, struct channel *channel)
{
    frame_put_failure(&channel->out, &tunnel->err);
    alarm(STRANGER_S);
    pump_finish(channel, &(struct guard){tunnel->relay->state});
    _exit(1);
}

static bool reach(struct tunnel *tunnel, const Dial *dial, unsigned turn, bool *is_final)
{
    struct key32 key;
    const Message *found = ask_controller(tunnel, MESSAGE(LOCATE, locate, dial->nodes[0]), is_final);
    *is_final &= tunnel->relay->is_refused; /* else the node may yet come back */
    if (!found || found->body_case != MESSAGE__BODY_CONTACT || !key_take(found->contact->key, &key))
        return false;
    const char *host = text_or(found->contact->host, text_or(tunnel->relay->leader_host, "127.0.0.1"));
    const char *address = tcp_address(&tunnel->arena, host, found->contact->port);
    int fd = tcp_connect(address, turn, &tunnel->err);
    if (fd >= 0) {
        channel_open(&tunnel->far, fd);
        tls_connect(tunnel->relay->tls, &tunnel->far, &key);
        channel_send(&tunnel->far, MESSAGE(DIAL, dial, (Dial *)dial));
    }
    bool ok = fd >= 0 && await_answer(tunnel, &tunnel->far, TRY_MS, is_final);
    if (!ok && !*is_final)
        error_prefix(&tunnel->err, "at %s: ", address);
    return ok;
}

void tunnel_start_out(struct relay *relay, struct user *user, int fd)
{
    pid_t pid = fork_tunnel(fd);
    if (pid > 0)
        VEC_PUSH(&user->tunnels, (uint32_t)pid);
    if (pid)
        return;
    struct tunnel tunnel = {relay, {relay->state, relay->terms->silence_s}};
    const Dial *asked = take_dial(&tunnel, &tunnel.near);
    if (!asked)
        _exit(1);
    alarm(0);
    Caller caller = CALLER__INIT;
    Dial dial = *asked;
    caller.identity_case = CALLER__IDENTITY_UID;
    caller.uid = user->uid;
    dial.caller = &caller;
    bool ok, is_final;
    for (unsigned turn = 0; !(ok = reach(&tunnel, &dial, turn, &is_final)) && !is_final && pause_to_retry(&tunnel);)
        turn++;
    if (!ok && !is_final)
        error_prefix(&tunnel.err, "cannot reach %s: ", dial.nodes[0]);
    if (!ok || !become(&tunnel, user->uid))
        refuse(&tunnel, &tunnel.near);
    channel_send(&tunnel.near, MESSAGE(DONE, done, &(Done)DONE__INIT));
    pump_bytes(&tunnel.near, &tunnel.far, &tunnel.guard);
    _exit(0);
}

/* The controller knows every machine's key and role, and who has a job where. */
static bool is_vouched_for(struct tunnel *tunnel, const Dial *dial)
{
    struct key32 key;
    Vouch vouch = VOUCH__INIT;
    bool ok, is_final;
    if (!tls_peer_key(&tunnel->far, &key) || !dial->caller || !dial->caller->identity_case)
        return FAIL_CODE(&tunnel->err, ERR_INCOMPLETE_REQUEST);
    vouch.key = key_data(&key);
    vouch.uid = dial->caller->uid;
    vouch.job_id = dial->job_id;
    while (!(ok = ask_controller(tunnel, MESSAGE(VOUCH, vouch, &vouch), &is_final)) && !is_final &&
           pause_to_retry(tunnel))
        continue;
    return ok;
}

static int64_t *take_slot(const struct relay *relay)
{
    int64_t now = clock_steady_ms();
    for (int64_t *slot = relay->strangers; slot < relay->strangers + SLOTS; slot++) {
        if (*slot < now) {
            *slot = now + (int64_t)STRANGER_S * 1000;
            return slot;
        }
    }
    return NULL;
}

void tunnel_start_in(struct relay *relay, int fd)
{
    SCOPED(arena, arena);
    const char *host = tcp_host(&arena, fd, true);
    int64_t *slot = take_slot(relay);
    if (!slot) {
        log_refusal("refused %s: too many strangers are waiting", host);
        close(fd);
    }
    if (!slot || fork_tunnel(fd))
        return;
    struct tunnel tunnel = {relay, {relay->state, relay->terms->silence_s}};
    const Dial *dial = take_dial(&tunnel, &tunnel.far);
    bool ok = dial ? is_vouched_for(&tunnel, dial)
                   : FAIL(&tunnel.err, "%s", text_or(tls_trouble(&tunnel.far), "it asked for no job"));
    *slot = 0;
    if (!ok)
        log_line("refused %s: %s", host, text_or(tunnel.err.hint, tunnel.err.text));
    if (!dial)
        _exit(1);
    alarm(0);
    if (!ok || !become(&tunnel, dial->caller->uid) ||
        (dial->n_nodes == 1 && !fan_connect_here(relay->state, dial, &tunnel.near, &tunnel.err)))
        refuse(&tunnel, &tunnel.far);
    channel_send(&tunnel.far, MESSAGE(DONE, done, &(Done)DONE__INIT));
    if (dial->n_nodes == 1)
        pump_bytes(&tunnel.near, &tunnel.far, &tunnel.guard);
    else
        pump_fan(dial, &tunnel.far, &tunnel.guard);
    _exit(0);
}
