#include "daemon/relay/tunnel.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/relay/pump.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/net/tcp.h"
#include "lib/privsep/broker.h"
#include "lib/wire/features.h"

/* A step waits 60 seconds for its srun. */
enum { PATIENCE_MS = 55000, TRY_MS = 10000, CONTROLLER_MS = 20000, RETRY_MS = 250, LARGEST_DIAL = 4 << 20 };

/* Nothing is freed, since the process ends with the tunnel. */
struct tunnel {
    struct tunnel_setup setup;
    struct arena arena;
    struct channel near, far;
    const Message *request; /* a Dial */
    uid_t uid;
    int64_t until_ms;
    struct error err;
};

/* Of one try at a question or a connection. `err` has the cause unless it is done. */
enum outcome { DONE, REFUSED, TRY_AGAIN };

static struct pump_limits limits_of(const struct tunnel *tunnel)
{
    return (struct pump_limits){.revoked = tunnel->setup.revoked, .silence_s = tunnel->setup.silence_s};
}

static void send_done(struct channel *channel)
{
    channel_send(channel, MESSAGE(DONE, done, &(Done)DONE__INIT));
}

static _Noreturn void refuse(struct tunnel *tunnel, struct channel *channel)
{
    frame_put_failure(&channel->out, &tunnel->err);
    pump_finish(channel, &(struct pump_limits){.revoked = tunnel->setup.revoked});
    _exit(1);
}

static bool check_request(const Message *message, struct error *err)
{
    if (!features_check(message, "the relay", err))
        return false;
    if (message->body_case != MESSAGE__BODY_DIAL)
        return REFUSE(err, ERR_UNKNOWN_REQUEST, "a relay takes only a request to reach a job");
    if (message->dial->n_nodes == 0)
        return REFUSE(err, ERR_INCOMPLETE_REQUEST, "it asked for no node");
    return true;
}

/* Any other message is refused, and the caller may send another, for as long as it reads the refusals. False if it goes
 * without a Dial that can be obeyed. */
static bool await_request(struct tunnel *tunnel, struct channel *channel)
{
    channel->largest = LARGEST_DIAL;
    while (!channel_backlog(channel)) {
        arena_done(&tunnel->arena);
        const Message *message = channel_receive(channel, &tunnel->arena, -1);
        if (!message)
            return false;
        if (check_request(message, &tunnel->err)) {
            channel->largest = 0;
            tunnel->request = message;
            tunnel->until_ms = clock_steady_ms() + PATIENCE_MS;
            return true;
        }
        frame_put_failure(&channel->out, &tunnel->err);
        channel_flush(channel);
    }
    return false;
}

static enum outcome await_answer(struct tunnel *tunnel, struct channel *channel, int timeout_ms, const Message **answer)
{
    *answer = channel_receive(channel, &tunnel->arena, timeout_ms);
    if (!*answer) {
        error_set(&tunnel->err, "%s", text_or(tls_trouble(channel), strerror(errno)));
        return TRY_AGAIN;
    }
    if ((*answer)->body_case == MESSAGE__BODY_FAILURE) {
        failure_to_error((*answer)->failure, &tunnel->err);
        return (*answer)->failure->away ? TRY_AGAIN : REFUSED;
    }
    return features_check(*answer, "the relay", &tunnel->err) ? DONE : REFUSED;
}

/* What is not understood is never taken for a yes. */
static enum outcome await_kind(struct tunnel *tunnel, struct channel *channel, int timeout_ms, Message__BodyCase kind,
                               const Message **answer)
{
    enum outcome outcome = await_answer(tunnel, channel, timeout_ms, answer);
    if (outcome != DONE || (*answer)->body_case == kind)
        return outcome;
    error_set(&tunnel->err, "Unexpected message received");
    return REFUSED;
}

static enum outcome ask_controller(struct tunnel *tunnel, const Message *question, Message__BodyCase kind,
                                   const Message **answer)
{
    SCOPED(channel, channel);
    int fd = broker_connect_controller(tunnel->setup.broker);
    if (fd < 0) {
        /* Without a broker no later try can do better. */
        if (errno == EPIPE)
            tunnel->until_ms = 0;
        error_set_code(&tunnel->err, ERR_NO_CONTACT);
        return TRY_AGAIN;
    }
    channel_open(&channel, fd);
    channel_send(&channel, question);
    return await_kind(tunnel, &channel, CONTROLLER_MS, kind, answer);
}

/* False once the time is up, or the caller has gone. */
static bool pause_to_retry(const struct tunnel *tunnel)
{
    struct pollfd caller = {.fd = tunnel->setup.connection, .events = POLLRDHUP};
    return poll(&caller, 1, RETRY_MS) == 0 && clock_steady_ms() < tunnel->until_ms;
}

/* ---- The outgoing end ---- */

static enum outcome locate(struct tunnel *tunnel, const char *node, const char **address, struct key32 *key)
{
    const Message *answer = NULL;
    enum outcome outcome =
        ask_controller(tunnel, MESSAGE(LOCATE, locate, (char *)node), MESSAGE__BODY_CONTACT, &answer);
    /* Unless it is this machine that is refused, the node may yet come back. */
    if (outcome == REFUSED && !tunnel->setup.is_refused)
        return TRY_AGAIN;
    if (outcome != DONE)
        return outcome;
    const Contact *contact = answer->contact;
    if (!key_take(contact->key, key)) {
        error_set(&tunnel->err, "the controller does not know its key");
        return TRY_AGAIN;
    }
    const char *host = text_or(contact->host, text_or(tunnel->setup.leader_host, "127.0.0.1"));
    *address = tcp_address(&tunnel->arena, host, contact->port);
    return DONE;
}

/* The request goes on as it came, with the user that the kernel named in place of any that it names. */
static void pass_request_on(struct tunnel *tunnel)
{
    Caller caller = CALLER__INIT;
    caller.identity_case = CALLER__IDENTITY_UID;
    caller.uid = tunnel->uid;
    Dial dial = *tunnel->request->dial;
    dial.caller = &caller;
    Message *request = MESSAGE(DIAL, dial, &dial);
    request->needs = tunnel->request->needs;
    request->n_needs = tunnel->request->n_needs;
    channel_send(&tunnel->far, request);
}

/* `turn` chooses among the addresses of the node's name. */
static enum outcome reach_node(struct tunnel *tunnel, unsigned turn)
{
    const char *address = NULL;
    struct key32 key;
    enum outcome outcome = locate(tunnel, tunnel->request->dial->nodes[0], &address, &key);
    if (outcome != DONE)
        return outcome;
    int fd = tcp_connect(address, turn, &tunnel->err);
    if (fd < 0) {
        outcome = TRY_AGAIN;
    } else {
        channel_open(&tunnel->far, fd);
        tls_connect(tunnel->setup.tls, &tunnel->far, &key);
        pass_request_on(tunnel);
        outcome = await_kind(tunnel, &tunnel->far, TRY_MS, MESSAGE__BODY_DONE, &(const Message *){NULL});
    }
    if (outcome == TRY_AGAIN)
        error_prefix(&tunnel->err, "at %s: ", address);
    return outcome;
}

_Noreturn void tunnel_run_outgoing(const struct tunnel_setup *setup, uid_t uid)
{
    struct tunnel tunnel = {.setup = *setup, .uid = uid};
    alarm(STRANGER_S);
    channel_open(&tunnel.near, setup->connection);
    if (!await_request(&tunnel, &tunnel.near))
        _exit(1);
    alarm(0);

    enum outcome outcome = reach_node(&tunnel, 0);
    for (unsigned turn = 1; outcome == TRY_AGAIN && pause_to_retry(&tunnel); turn++)
        outcome = reach_node(&tunnel, turn);
    fd_close(&tunnel.setup.broker);
    if (outcome == TRY_AGAIN)
        error_prefix(&tunnel.err, "cannot reach %s: ", tunnel.request->dial->nodes[0]);
    if (outcome != DONE) {
        alarm(STRANGER_S);
        refuse(&tunnel, &tunnel.near);
    }
    send_done(&tunnel.near);
    struct pump_limits limits = limits_of(&tunnel);
    pump_bytes(&tunnel.near, &tunnel.far, &limits);
    _exit(0);
}

/* ---- The incoming end ---- */

/* The controller knows every machine's key and role, and who has a job where. */
static enum outcome vouch_for_caller(struct tunnel *tunnel)
{
    const Dial *dial = tunnel->request->dial;
    struct key32 key;
    if (!tls_peer_key(&tunnel->far, &key) || !dial->caller || !dial->caller->identity_case) {
        error_set_code(&tunnel->err, ERR_INCOMPLETE_REQUEST);
        return REFUSED;
    }
    tunnel->uid = dial->caller->uid;
    Vouch vouch = VOUCH__INIT;
    vouch.key = key_data(&key);
    vouch.uid = tunnel->uid;
    vouch.job_id = dial->job_id;
    enum outcome outcome;
    do
        outcome = ask_controller(tunnel, MESSAGE(VOUCH, vouch, &vouch), MESSAGE__BODY_DONE, &(const Message *){NULL});
    while (outcome == TRY_AGAIN && pause_to_retry(tunnel));
    return outcome;
}

static void report_refusal(int verdict, const char *cause)
{
    fd_write_all(verdict, cause, strlen(cause));
}

/* Returns only if the caller is admitted. One that could not be judged is not answered, and so tries again. */
static void admit(struct tunnel *tunnel, int verdict)
{
    if (!await_request(tunnel, &tunnel->far)) {
        report_refusal(verdict, text_or(tls_trouble(&tunnel->far), text_or(tunnel->err.hint, "it asked for no job")));
        _exit(1);
    }
    enum outcome outcome = vouch_for_caller(tunnel);
    if (outcome != DONE)
        report_refusal(verdict, text_or(tunnel->err.hint, tunnel->err.text));
    if (outcome == TRY_AGAIN)
        _exit(1);
    if (outcome == REFUSED) {
        fd_close(&tunnel->setup.broker);
        refuse(tunnel, &tunnel->far);
    }
    signal(SIGALRM, SIG_IGN);
    alarm(0);
    close(verdict);
}

static int connect_job(void *context, const char *node, uint32_t job_id, uint32_t attempt)
{
    const struct tunnel *tunnel = context;
    return broker_connect_job(tunnel->setup.broker, tunnel->uid, node, job_id, attempt);
}

static int connect_relay(void *context)
{
    const struct tunnel *tunnel = context;
    return broker_connect_relay(tunnel->setup.broker, tunnel->uid);
}

_Noreturn void tunnel_run_incoming(const struct tunnel_setup *setup, int verdict)
{
    struct tunnel tunnel = {.setup = *setup};
    alarm(STRANGER_S);
    channel_open(&tunnel.far, setup->connection);
    tls_accept(setup->tls, &tunnel.far);
    admit(&tunnel, verdict);

    const Dial *dial = tunnel.request->dial;
    struct fan_connector connector = {.job = connect_job, .relay = connect_relay, .context = &tunnel};
    struct pump_limits limits = limits_of(&tunnel);
    struct fan fan = {0};
    bool is_connected = true;
    if (dial->n_nodes == 1)
        is_connected = fan_connect_here(&connector, dial, &tunnel.near, &tunnel.err);
    else
        fan_open_with(&fan, &connector, dial);
    fd_close(&tunnel.setup.broker);
    if (!is_connected) {
        signal(SIGALRM, SIG_DFL);
        alarm(STRANGER_S);
        refuse(&tunnel, &tunnel.far);
    }
    send_done(&tunnel.far);
    if (dial->n_nodes == 1)
        pump_bytes(&tunnel.near, &tunnel.far, &limits);
    else
        pump_fan(&fan, &tunnel.far, &limits);
    _exit(0);
}
