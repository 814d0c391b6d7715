#include "daemon/probe/serve.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/probe/claims.h"
#include "daemon/probe/faults.h"
#include "daemon/probe/health.h"
#include "daemon/probe/ledger.h"
#include "daemon/probe/probe.h"
#include "daemon/probe/readings.h"
#include "daemon/probe/survey.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/gpu/emulated.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { RESTING_SLOWER = 12, WATCH_PERIOD_MS = 1000 };

struct caller {
    struct channel channel;
    pid_t pid;
};

struct server {
    struct probe probe;
    struct health_reporter health;
    int listener, signals;
    VEC(struct caller *) callers;
    struct caller *agent;  /* the caller that sent the setup, while it is there */
    int64_t round_at_ms;   /* of the last round; 0 to have one at once */
    int64_t watch_at_ms;   /* when the shared cards were last read, by a round or between two */
    int64_t opened_all_ms; /* when a round last looked at the cards that have been let go */
    bool asked;            /* the agent waits for a report */
    bool had_caller, stopping;
};

/* While no GPU can take a job and none has one, the driver is left alone, so that it can be reloaded. */
static bool is_resting(const struct probe *probe)
{
    return survey_setup(probe->survey)->resting && !ledger_claim_count(probe->ledger);
}

/* Tells the agent which call on a driver is about to be made, or with "" that there is none. */
static void announce(void *context, const char *name)
{
    struct server *server = context;
    if (server->agent)
        channel_send(&server->agent->channel, MESSAGE(BUSY, busy, (char *)name));
}

static void finish_work(struct server *server, bool must_report)
{
    struct probe *probe = &server->probe;
    struct error unused;
    if (ledger_card_count(probe->ledger))
        ledger_save(probe->ledger, &unused);
    if (server->agent)
        health_report(&server->health, probe, &server->agent->channel, must_report);
    if (is_resting(probe)) {
        survey_close(probe->survey);
    } else if (survey_spare_cards(probe->survey).any_is_held) {
        cards_take_events(probe->survey, probe->ledger);
        survey_let_go(probe->survey);
    }
    announce(server, "");
}

static int64_t sample_period_ms(const struct probe *probe)
{
    return (int64_t)MAX(survey_setup(probe->survey)->sample_period_s, 1) * 1000;
}

/* To let go of them again, the library is reopened, and in that moment the errors of jobs' cards would go unheard. */
static bool may_open_all(const struct server *server)
{
    const struct probe *probe = &server->probe;
    bool is_due = clock_steady_ms() - server->opened_all_ms >= RESTING_SLOWER * sample_period_ms(probe);
    if (ledger_claim_count(probe->ledger))
        return is_due && survey_spare_cards(probe->survey).any_is_worn;
    return is_due || server->asked;
}

/* It is said at each look, until the supervisor has acted. */
static void tell_excesses(struct server *server)
{
    const struct ledger *ledger = server->probe.ledger;
    for (size_t i = 0; i < ledger_claim_count(ledger); i++) {
        const ClaimRecord *record = ledger_claim(ledger, i);
        if (!record->excess || !record->has_stayed_over)
            continue;
        VEC_EACH (caller, &server->callers)
            if ((*caller)->pid == (pid_t)record->pid)
                channel_send(&(*caller)->channel, MESSAGE(EXCESS, excess, record->excess));
    }
}

static void do_watch(struct server *server)
{
    probe_do_watch(&server->probe);
    tell_excesses(server);
    finish_work(server, false);
    server->watch_at_ms = clock_steady_ms();
}

static void do_round(struct server *server)
{
    /* The agent starts another. */
    if (server->agent && survey_is_outdated(server->probe.survey)) {
        log_line("the GPU driver's library has been replaced, so the probe starts anew");
        cards_take_events(server->probe.survey, server->probe.ledger);
        ledger_save(server->probe.ledger, &(struct error){0});
        announce(server, "");
        server->stopping = true;
        return;
    }
    if (may_open_all(server)) {
        survey_open_all(server->probe.survey);
        server->opened_all_ms = clock_steady_ms();
    }
    probe_do_round(&server->probe);
    tell_excesses(server);
    finish_work(server, server->asked);
    server->asked = false;
    server->round_at_ms = server->watch_at_ms = clock_steady_ms();
}

static void take_setup(struct server *server, struct caller *caller, const NodeSetup *setup)
{
    struct probe *probe = &server->probe;
    struct error err;
    server->agent = caller;
    server->had_caller = true;
    server->asked = true;
    survey_set_up(probe->survey, setup);
    if (!setup->emulated && !survey_detect_machine(probe->survey, &err))
        log_line("%s", err.text);
    cards_drop_faults(probe->survey, probe->ledger);
}

/* So that the next report shows the clocks that a claim has just set. */
static void read_tuned_cards(struct probe *probe, const Claim *claim)
{
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = survey_find(probe->survey, claim->gpus[i]->uuid);
        if (card)
            card_read(probe->survey, probe->ledger, card, false);
    }
}

static bool names_card_let_go(const struct survey *survey, const Claim *claim)
{
    for (size_t i = 0; i < claim->n_gpus; i++) {
        const struct card *card = survey_find(survey, claim->gpus[i]->uuid);
        if (card && card->is_let_go)
            return true;
    }
    return false;
}

/* The agent hears of any fault, and of a limit that cannot be had, before the supervisor can report its job's end. */
static void take_claim(struct server *server, struct caller *caller, const Claim *claim)
{
    struct probe *probe = &server->probe;
    SCOPED(arena, arena);
    ClaimAnswer answer = CLAIM_ANSWER__INIT;
    answer.serial = claim->serial;
    if (!survey_cards(probe->survey)->count || names_card_let_go(probe->survey, claim)) {
        survey_open_all(probe->survey);
        survey_take(probe->survey);
    }
    claim_handle(probe->survey, probe->ledger, caller->pid, claim, &arena, &answer);
    if (claim->tuning && claim->action == CLAIM__ACTION__BEGIN)
        read_tuned_cards(probe, claim);
    if (survey_has_stale_limit(probe->survey, claim))
        survey_take(probe->survey);
    finish_work(server, claim->tuning != NULL);
    if (claim->serial)
        channel_send(&caller->channel, MESSAGE(CLAIM_ANSWER, claim_answer, &answer));
}

static void take_emulated_xid(struct server *server, const EmulatedXid *error)
{
    struct survey *survey = server->probe.survey;
    if (!survey_setup(survey) || !survey_setup(survey)->emulated)
        return;
    survey_take(survey);
    const struct card *card = survey_find(survey, error->uuid);
    if (card && error->xid)
        emulated_announce(card->index, error->xid);
    server->asked = true;
}

static void caller_free(struct caller *caller)
{
    channel_done(&caller->channel);
    free(caller);
}

static void drop_caller(struct server *server, struct caller *caller)
{
    struct probe *probe = &server->probe;
    size_t claims = ledger_claim_count(probe->ledger);
    if (server->agent == caller)
        server->agent = NULL;
    server->had_caller = true;
    if (survey_setup(probe->survey))
        claims_sweep(probe->survey, probe->ledger, caller->pid);
    if (ledger_claim_count(probe->ledger) < claims)
        server->round_at_ms = 0;
    VEC_DROP(&server->callers, caller);
    caller_free(caller);
}

static void serve(struct server *server, struct caller *caller)
{
    SCOPED(arena, arena);
    channel_flush(&caller->channel);
    bool alive = channel_fill(&caller->channel);
    for (const Message *message; (message = channel_take(&caller->channel, &arena));) {
        if (message->body_case == MESSAGE__BODY_SETUP) {
            take_setup(server, caller, message->setup);
        } else if (message->body_case == MESSAGE__BODY_CLAIM && survey_setup(server->probe.survey)) {
            take_claim(server, caller, message->claim);
        } else if (message->body_case == MESSAGE__BODY_EMULATED_XID) {
            take_emulated_xid(server, message->emulated_xid);
        } else if (message->body_case == MESSAGE__BODY_SAMPLE) {
            server->health.sample = message->sample;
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
    VEC_PUSH(&server->callers, caller);
    serve(server, caller);
}

/* An emulated GPU changes only when it is told to. */
static int64_t next_round_ms(const struct server *server)
{
    const NodeSetup *setup = survey_setup(server->probe.survey);
    if (!setup)
        return NEVER;
    if (server->asked || !server->round_at_ms)
        return 0;
    if (setup->emulated && !ledger_claim_count(server->probe.ledger))
        return NEVER;

    int64_t period_ms = sample_period_ms(&server->probe);
    if (is_resting(&server->probe))
        period_ms *= RESTING_SLOWER;
    return server->round_at_ms + period_ms;
}

static int64_t next_watch_ms(const struct server *server)
{
    bool has_watch = survey_setup(server->probe.survey) && probe_has_watch(&server->probe);
    return has_watch ? server->watch_at_ms + WATCH_PERIOD_MS : NEVER;
}

static void wait_for_events(struct server *server)
{
    size_t count = server->callers.count;
    struct pollfd *fds = xcalloc(count + 2, sizeof(*fds));
    for (size_t i = 0; i < count; i++)
        fds[i] =
            (struct pollfd){server->callers.items[i]->channel.fd, channel_events(&server->callers.items[i]->channel)};
    fds[count] = (struct pollfd){server->listener, POLLIN};
    fds[count + 1] = (struct pollfd){server->signals, POLLIN};
    int64_t due = MIN(next_round_ms(server), next_watch_ms(server));
    poll(fds, count + 2, due == NEVER ? -1 : (int)MAX(0, due - clock_steady_ms()));
    /* From the last, since one that is dropped is replaced by the last. */
    for (size_t i = count; i--;)
        if (fds[i].revents)
            serve(server, server->callers.items[i]);
    if (fds[count].revents)
        accept_caller(server);
    if (fds[count + 1].revents)
        server->stopping = true;
    free(fds);
}

static bool has_claims_to_keep(const struct probe *probe)
{
    return survey_setup(probe->survey) && ledger_claim_count(probe->ledger);
}

static bool is_needed(const struct server *server)
{
    return !server->had_caller || server->callers.count || has_claims_to_keep(&server->probe);
}

int probe_serve(const char *dir, int listener)
{
    SCOPED(arena, arena);
    struct server server = {.listener = listener};
    struct error err;
    sigset_t signals;
    log_follow(state_agent_log(&arena, dir));
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    server.signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (!pidfile_claim(state_probe_pid_file(&arena, dir), &err)) {
        log_line("%s", err.text);
        return 0;
    }

    server.probe = probe_open(dir, announce, &server);
    while (!server.stopping && is_needed(&server)) {
        wait_for_events(&server);
        if (clock_steady_ms() >= next_round_ms(&server))
            do_round(&server);
        else if (clock_steady_ms() >= next_watch_ms(&server))
            do_watch(&server);
    }

    if (has_claims_to_keep(&server.probe)) {
        claims_sweep(server.probe.survey, server.probe.ledger, 0);
        ledger_save(server.probe.ledger, &err);
    }
    probe_done(&server.probe);
    VEC_EACH (caller, &server.callers)
        caller_free(*caller);
    VEC_FREE(&server.callers);
    health_reporter_done(&server.health);
    return 0;
}
