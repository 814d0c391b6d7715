/* The probe's loop: the agent's questions, supervisors' claims, and a round of readings every few seconds. */
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/probe/probe.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { RESTING_SLOWER = 12 };

struct server {
    struct probe probe;
    int listener, signals;
    int64_t round_at_ms;
    bool asked, stopping, had_agent;
};

/* While no GPU can take a job and none has one, the driver is left alone, so that a card can be reset. */
static bool is_resting(const struct probe *probe)
{
    return probe->setup->resting && !probe->ledger->n_claims;
}

static void list_missing_files(const struct probe *probe, struct words *missing)
{
    for (size_t i = 0; i < probe->setup->n_files; i++)
        if (access(probe->setup->files[i], F_OK) != 0)
            VEC_PUSH(missing, probe->setup->files[i]);
}

/* Figures change all the time, and are sent only when they are asked for. */
static void summarise(struct buf *out, const NodeHealth *health)
{
    buf_puts(out, health->notes);
    for (size_t i = 0; i < health->n_missing_files; i++)
        buf_printf(out, "%s\n", health->missing_files[i]);
    for (size_t i = 0; i < health->n_gpus; i++) {
        const GpuReading *reading = health->gpus[i];
        buf_printf(out, "%s %s %s %s %u\n", reading->uuid, reading->fault, reading->trouble, reading->wear,
                   reading->n_strays ? reading->strays[0]->pid : 0);
    }
}

/* A card that has gone still has its fault told. */
static void tell_health(struct probe *probe, bool asked)
{
    SCOPED(arena, arena);
    SCOPED(words, missing);
    SCOPED(buf, summary);
    NodeHealth health = NODE_HEALTH__INIT;
    health.hardware = probe->hardware_is_news ? probe->hardware : NULL;
    health.notes = (char *)buf_text(&probe->notes);
    health.sample = probe->sample;
    health.gpus = ARENA_NEW(&arena, GpuReading *, probe->ledger->n_cards);
    for (size_t i = 0; i < probe->ledger->n_cards; i++) {
        GpuReading *reading = probe->ledger->cards[i]->reading;
        if (card_find(probe, reading->uuid) || *reading->fault)
            health.gpus[health.n_gpus++] = reading;
    }
    list_missing_files(probe, &missing);
    RECORD_BORROW(&health, missing_files, &missing);
    summarise(&summary, &health);
    if (!probe->agent || (!asked && !health.hardware && streq(buf_text(&summary), buf_text(&probe->told))))
        return;
    channel_send(&probe->agent->channel, MESSAGE(HEALTH, health, &health));
    probe->hardware_is_news = false;
    buf_resize(&probe->told, 0);
    buf_puts(&probe->told, buf_text(&summary));
}

static void finish_work(struct probe *probe, bool asked)
{
    struct error err;
    if (probe->ledger->n_cards)
        ledger_save(probe, &err);
    tell_health(probe, asked);
    if (is_resting(probe))
        survey_close(probe);
    if (probe->agent)
        channel_send(&probe->agent->channel, MESSAGE(BUSY, busy, ""));
}

static void do_round(struct server *server)
{
    struct probe *probe = &server->probe;
    probe_do_round(probe);
    finish_work(probe, server->asked);
    server->asked = false;
    server->round_at_ms = clock_steady_ms();
}

static void take_setup(struct server *server, struct caller *caller, const NodeSetup *setup)
{
    struct probe *probe = &server->probe;
    struct error err;
    record_free(probe->setup);
    probe->setup = record_clone(setup);
    probe->agent = caller;
    probe->hardware_is_news = server->asked = server->had_agent = true;
    if (!setup->emulated && !probe->machine.thread_count && !machine_detect(&probe->machine, &probe->arena, &err))
        log_line("%s", err.text);
    cards_drop_faults(probe);
}

/* The agent hears of any fault before the supervisor can report its job's end. */
static void take_claim(struct server *server, struct caller *caller, const Claim *claim)
{
    struct probe *probe = &server->probe;
    SCOPED(arena, arena);
    ClaimAnswer answer = CLAIM_ANSWER__INIT;
    answer.serial = claim->serial;
    if (!probe->cards.count)
        survey_take(probe);
    claim_handle(probe, caller->pid, claim, &arena, &answer);
    for (size_t i = 0; claim->tuning && claim->action == CLAIM__ACTION__BEGIN && i < claim->n_gpus; i++)
        if (card_find(probe, claim->gpus[i]->uuid))
            card_read(probe, card_find(probe, claim->gpus[i]->uuid), false);
    finish_work(probe, claim->tuning);
    if (claim->serial)
        channel_send(&caller->channel, MESSAGE(CLAIM_ANSWER, claim_answer, &answer));
}

static void drop_caller(struct server *server, struct caller *caller)
{
    struct probe *probe = &server->probe;
    size_t claims = probe->ledger->n_claims;
    bool was_agent = probe->agent == caller;
    if (was_agent)
        probe->agent = NULL;
    server->had_agent = true;
    if (probe->setup)
        claims_sweep(probe, caller->pid);
    if (probe->ledger->n_claims < claims)
        server->round_at_ms = 0;
    VEC_DROP(&probe->callers, caller);
    channel_done(&caller->channel);
    free(caller);
}

static void serve(struct server *server, struct caller *caller)
{
    SCOPED(arena, arena);
    channel_flush(&caller->channel);
    bool alive = channel_fill(&caller->channel);
    for (const Message *message; (message = channel_take(&caller->channel, &arena));) {
        if (message->body_case == MESSAGE__BODY_SETUP)
            take_setup(server, caller, message->setup);
        else if (message->body_case == MESSAGE__BODY_CLAIM && server->probe.setup)
            take_claim(server, caller, message->claim);
        if (message->body_case == MESSAGE__BODY_SAMPLE) {
            server->probe.sample = message->sample;
            server->asked = true;
        }
    }
    if (!alive || caller->channel.fault)
        drop_caller(server, caller);
}

/* The agent that starts the probe is the first in line. */
static void accept_caller(struct server *server)
{
    struct ucred peer;
    int fd = socket_accept(server->listener);
    if (fd < 0 || !socket_peer(fd, &peer) || peer.uid != geteuid()) {
        fd_close(&fd);
        return;
    }
    struct caller *caller = xcalloc(1, sizeof(*caller));
    caller->pid = peer.pid;
    channel_open(&caller->channel, fd);
    VEC_PUSH(&server->probe.callers, caller);
    serve(server, caller);
}

/* An emulated GPU changes only when it is told to. */
static int64_t next_round_ms(const struct server *server)
{
    const struct probe *probe = &server->probe;
    if (!probe->setup || (probe->setup->emulated && !probe->ledger->n_claims && server->round_at_ms && !server->asked))
        return NEVER;
    int64_t period = (int64_t)MAX(probe->setup->sample_period_s, 1) * 1000;
    if (server->asked || !server->round_at_ms)
        return 0;
    return server->round_at_ms + period * (is_resting(probe) ? RESTING_SLOWER : 1);
}

static void wait_for_events(struct server *server)
{
    size_t count = server->probe.callers.count;
    struct pollfd *fds = xcalloc(count + 2, sizeof(*fds));
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){server->probe.callers.items[i]->channel.fd,
                                 channel_events(&server->probe.callers.items[i]->channel)};
    fds[count] = (struct pollfd){server->listener, POLLIN};
    fds[count + 1] = (struct pollfd){server->signals, POLLIN};
    int64_t due = next_round_ms(server);
    poll(fds, count + 2, due == NEVER ? -1 : (int)MAX(0, due - clock_steady_ms()));
    /* From the last, since one that is dropped is replaced by the last. */
    for (size_t i = count; i--;)
        if (fds[i].revents)
            serve(server, server->probe.callers.items[i]);
    if (fds[count].revents)
        accept_caller(server);
    server->stopping |= fds[count + 1].revents != 0;
    free(fds);
}

int probe_serve(const char *dir, int listener)
{
    struct server server = {{.dir = dir}, listener};
    struct probe *probe = &server.probe;
    struct error err;
    sigset_t signals;
    log_follow(state_agent_log(&probe->arena, dir));
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    server.signals = signalfd(-1, &signals, SFD_CLOEXEC);
    server.stopping = !pidfile_claim(path_join(&probe->arena, dir, "probe.pid"), &err);
    if (server.stopping)
        log_line("%s", err.text);
    ledger_load(probe);
    while (!server.stopping &&
           (!server.had_agent || probe->callers.count || (probe->setup && probe->ledger->n_claims))) {
        wait_for_events(&server);
        if (clock_steady_ms() >= next_round_ms(&server))
            do_round(&server);
    }
    if (probe->setup && probe->ledger->n_claims) {
        claims_sweep(probe, 0);
        ledger_save(probe, &err);
    }
    probe_done(probe);
    return 0;
}

int probe_describe(void)
{
    SCOPED(probe, probe);
    SCOPED(buf, bytes);
    struct error err;
    probe.setup = record_new(&node_setup__descriptor);
    probe.ledger = record_new(&ledger__descriptor);
    if (!machine_detect(&probe.machine, &probe.arena, &err)) {
        log_line("%s", err.text);
        return 1;
    }
    survey_take(&probe);
    record_pack(&bytes, probe.hardware);
    return !fd_write_all(STDOUT_FILENO, bytes.data, bytes.size);
}
