#include "daemon/supervisor/monitor/gpu_claims.h"

#include <assert.h>

#include "daemon/supervisor/confine/gpu_limits.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/gpu/emulated_loads.h"
#include "lib/model/cluster.h"
#include "lib/model/job.h"
#include "lib/model/tenancy.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { RECONNECT_MS = 250, URGENT_RECONNECT_MS = 10, FIGURES_WAIT_MS = 2000 };
enum { ACTIONS = CLAIM__ACTION__LIMIT + 1 };

struct question {
    uint32_t serial; /* 0 unless it is pending */
    int64_t deadline_ms;
    ClaimAnswer *answer; /* on the heap; or NULL */
};

struct claim {
    uint32_t step_id;
    const StepAlloc *step; /* NULL for the job */
    uint64_t gpus;
    const Tuning *tuning;
    struct numbers tasks;
    int64_t begin_ms;
    bool is_limited; /* LIMIT has been asked */
    bool is_ending;
    struct buf excess;
    struct question questions[ACTIONS];
};

struct gpu_claims {
    const struct run *run;
    const struct confine *confine;
    struct journal *journal;
    int64_t woken_ms; /* NEVER while the claims are dormant */
    VEC(struct claim) all;
    struct numbers unconfirmed; /* steps whose claims a probe may still have, since it did not answer their END */
    struct channel probe;
    int64_t tried_at_ms; /* when the probe was last lost or could not be reached */
    uint32_t last_serial;
    bool is_hurried;
};

static bool is_emulated(const struct run *run)
{
    return !run->launch->confinement;
}

static bool is_dormant(const struct gpu_claims *claims)
{
    return claims->woken_ms == NEVER;
}

struct gpu_claims *gpu_claims_new(const struct run *run, const struct confine *confine, struct journal *journal)
{
    struct gpu_claims *claims = xcalloc(1, sizeof(*claims));
    *claims = (struct gpu_claims){
        .run = run, .confine = confine, .journal = journal, .woken_ms = is_emulated(run) ? NEVER : 0};
    return claims;
}

static void claim_done(struct claim *claim)
{
    for (size_t action = 0; action < ACTIONS; action++)
        record_free(claim->questions[action].answer);
    numbers_done(&claim->tasks);
    buf_done(&claim->excess);
}

void gpu_claims_free(struct gpu_claims *claims)
{
    VEC_EACH (claim, &claims->all)
        claim_done(claim);
    VEC_FREE(&claims->all);
    numbers_done(&claims->unconfirmed);
    channel_done(&claims->probe);
    free(claims);
}

static struct claim *find_claim(const struct gpu_claims *claims, uint32_t step_id)
{
    VEC_EACH (claim, &claims->all)
        if (claim->step_id == step_id)
            return claim;
    return NULL;
}

static void send_claim(struct gpu_claims *claims, const struct claim *claim, Claim__Action action)
{
    SCOPED(arena, arena);
    Gpu held[NODE_MAX_GPUS], *gpus[NODE_MAX_GPUS];
    GpuLimit limits[NODE_MAX_GPUS];
    Claim message = CLAIM__INIT;
    message.action = action;
    message.step = claim->step_id;
    message.tuning = (Tuning *)claim->tuning;
    message.serial = claim->questions[action].serial;
    message.job_id = claims->run->job->id;
    if (claim->step_id == STEP_BATCH) {
        message.cgroup = (char *)confine_job_name(claims->confine);
        message.limited_cgroup = (char *)confine_limited_cgroup(claims->confine);
    } else {
        message.cgroup = (char *)confine_step_name(&arena, claims->confine, claim->step_id);
    }
    RECORD_BORROW(&message, tasks, &claim->tasks);
    message.gpus = gpus;
    message.limits = limits;
    EACH_BIT (i, claim->gpus) {
        held[i] = gpu_as_held(claims->run, claim->step, i);
        gpus[message.n_gpus++] = &held[i];
        limits[message.n_limits++] = gpu_limit_on(claims->run, claim->step, i);
    }
    channel_send(&claims->probe, MESSAGE(CLAIM, claim, &message));
}

/* The probe may be a new one that has missed something, or a card may have lost its limits meanwhile. Saying a thing
 * again is harmless. */
static void connect_to_probe(struct gpu_claims *claims)
{
    SCOPED(arena, arena);
    int fd = socket_connect_at_once(state_probe_socket(&arena, claims->run->node->dir));
    if (fd < 0) {
        claims->tried_at_ms = clock_steady_ms();
        if (is_emulated(claims->run))
            journal_tell_agent(claims->journal, EMPTY_MESSAGE(WANT_PROBE, want_probe));
        return;
    }
    channel_open(&claims->probe, fd);
    VEC_EACH (step_id, &claims->unconfirmed)
        send_claim(claims, &(struct claim){.step_id = *step_id}, CLAIM__ACTION__END);
    VEC_EACH (claim, &claims->all) {
        if (!claim->is_ending || claim->questions[CLAIM__ACTION__END].serial)
            send_claim(claims, claim, CLAIM__ACTION__BEGIN);
    }
    VEC_EACH (claim, &claims->all) {
        if (claim->is_limited && !claim->is_ending)
            send_claim(claims, claim, CLAIM__ACTION__LIMIT);
        if (claim->questions[CLAIM__ACTION__READ].serial)
            send_claim(claims, claim, CLAIM__ACTION__READ);
        if (claim->questions[CLAIM__ACTION__END].serial)
            send_claim(claims, claim, CLAIM__ACTION__END);
    }
}

static void tell_probe(struct gpu_claims *claims, const struct claim *claim, Claim__Action action)
{
    if (claims->probe.is_open)
        send_claim(claims, claim, action);
    else if (!is_dormant(claims))
        connect_to_probe(claims);
}

/* Settings, and the job's totals, are worth the time that it takes to replace a hung probe. */
static int64_t patience_ms(const struct gpu_claims *claims, const struct claim *claim, Claim__Action action)
{
    if (action == CLAIM__ACTION__READ || claims->is_hurried)
        return FIGURES_WAIT_MS;
    if (!claim->tuning && claim->step_id != STEP_BATCH)
        return FIGURES_WAIT_MS;
    return FIGURES_WAIT_MS + (int64_t)claims->run->launch->probe_deadline_s * 1000;
}

/* Adds the time for which the claim was dormant. */
static void add_dormancy(const struct gpu_claims *claims, const struct claim *claim, ClaimAnswer *answer)
{
    int64_t ms = MIN(claims->woken_ms, clock_steady_ms()) - claim->begin_ms;
    for (size_t i = 0; ms >= 0 && i < answer->n_uses; i++) {
        GpuUse *use = answer->uses[i];
        use->timed_ms += (uint64_t)MAX(ms, 1);
        use->idle_ms += (uint64_t)MAX(ms, 1);
        use->sized = true;
        if (use->metered)
            use->energy_mj += (uint64_t)ms * EMULATED_IDLE_MW / 1000;
    }
}

static ClaimAnswer *answer_while_dormant(const struct gpu_claims *claims, const struct claim *claim)
{
    ClaimAnswer *answer = record_new(&claim_answer__descriptor);
    while (answer->n_uses < count_bits(claim->gpus))
        RECORD_APPEND(answer, uses, record_new(&gpu_use__descriptor));
    add_dormancy(claims, claim, answer);
    return answer;
}

static void ask(struct gpu_claims *claims, struct claim *claim, Claim__Action action)
{
    record_free(claim->questions[action].answer);
    if (is_dormant(claims)) {
        claim->questions[action] = (struct question){.answer = answer_while_dormant(claims, claim)};
        return;
    }
    claim->questions[action] = (struct question){
        .serial = ++claims->last_serial,
        .deadline_ms = clock_steady_ms() + patience_ms(claims, claim, action),
    };
    tell_probe(claims, claim, action);
}

/* An answer that comes too late finds no question. */
static void take_answer(struct gpu_claims *claims, const ClaimAnswer *answer)
{
    VEC_EACH (claim, &claims->all) {
        for (size_t action = 0; action < ACTIONS; action++) {
            struct question *question = &claim->questions[action];
            if (!question->serial || question->serial != answer->serial)
                continue;
            *question = (struct question){.answer = record_clone(answer)};
            add_dormancy(claims, claim, question->answer);
        }
    }
}

static void take_excess(struct gpu_claims *claims, const Excess *excess)
{
    struct claim *claim = find_claim(claims, excess->step);
    if (claim && !claim->is_ending && !claim->excess.size)
        gpu_limits_format_excess(&claim->excess, claims->run, claim->step, excess);
}

static void on_probe(void *context, UNUSED short events)
{
    SCOPED(arena, arena);
    struct gpu_claims *claims = context;
    channel_flush(&claims->probe);
    bool is_alive = channel_fill(&claims->probe);
    for (const Message *message; (message = channel_take(&claims->probe, &arena));) {
        if (message->body_case == MESSAGE__BODY_CLAIM_ANSWER)
            take_answer(claims, message->claim_answer);
        else if (message->body_case == MESSAGE__BODY_EXCESS)
            take_excess(claims, message->excess);
    }
    if (is_alive && !claims->probe.fault)
        return;
    channel_done(&claims->probe);
    claims->tried_at_ms = clock_steady_ms();
}

/* NEVER if no question is pending. */
static int64_t first_deadline_ms(const struct gpu_claims *claims)
{
    int64_t first_ms = NEVER;
    VEC_EACH (claim, &claims->all)
        for (size_t action = 0; action < ACTIONS; action++)
            if (claim->questions[action].serial)
                first_ms = MIN(first_ms, claim->questions[action].deadline_ms);
    return first_ms;
}

static int64_t reconnect_at_ms(const struct gpu_claims *claims)
{
    if (claims->probe.is_open || is_dormant(claims) || (!claims->all.count && !claims->unconfirmed.count))
        return NEVER;
    bool is_urgent = first_deadline_ms(claims) != NEVER;
    return claims->tried_at_ms + (is_urgent ? URGENT_RECONNECT_MS : RECONNECT_MS);
}

void gpu_claims_watch(struct gpu_claims *claims, struct poller *poller)
{
    if (claims->probe.is_open)
        poller_add(poller, claims->probe.fd, channel_events(&claims->probe), on_probe, claims);
    poller_wake_at(poller, reconnect_at_ms(claims));
    poller_wake_at(poller, first_deadline_ms(claims));
}

static bool needs_limits(const struct gpu_claims *claims, const struct claim *claim)
{
    return claim->step_id == STEP_BATCH && *confine_limited_cgroup(claims->confine);
}

/* To give up on its limits would cost the job its start, and nobody could be told of that before an agent is back. */
static bool waits_for_agent(const struct gpu_claims *claims, const struct claim *claim, Claim__Action action)
{
    return needs_limits(claims, claim) && action != CLAIM__ACTION__READ && !claim->is_ending && !claims->is_hurried &&
           !journal_has_agent(claims->journal);
}

static void time_question(const struct gpu_claims *claims, struct claim *claim, Claim__Action action, bool is_hopeless)
{
    struct question *question = &claim->questions[action];
    if (waits_for_agent(claims, claim, action))
        question->deadline_ms = NEVER;
    else if (question->deadline_ms == NEVER)
        question->deadline_ms = clock_steady_ms() + patience_ms(claims, claim, action);
    else if (is_hopeless || clock_steady_ms() >= question->deadline_ms)
        question->serial = 0;
}

void gpu_claims_advance(struct gpu_claims *claims)
{
    bool is_hopeless = false;
    if (clock_steady_ms() >= reconnect_at_ms(claims)) {
        connect_to_probe(claims);
        is_hopeless = !claims->probe.is_open && !journal_has_agent(claims->journal);
    }
    VEC_EACH (claim, &claims->all)
        for (size_t action = 0; action < ACTIONS; action++)
            if (claim->questions[action].serial)
                time_question(claims, claim, (Claim__Action)action, is_hopeless);
}

void gpu_claims_hurry(struct gpu_claims *claims)
{
    int64_t latest_ms = clock_steady_ms() + FIGURES_WAIT_MS;
    claims->is_hurried = true;
    VEC_EACH (claim, &claims->all)
        for (size_t action = 0; action < ACTIONS; action++)
            claim->questions[action].deadline_ms = MIN(claim->questions[action].deadline_ms, latest_ms);
}

void gpu_claims_wake(struct gpu_claims *claims)
{
    if (!is_dormant(claims))
        return;
    claims->woken_ms = clock_steady_ms();
    connect_to_probe(claims);
}

void gpu_claims_begin(struct gpu_claims *claims, uint32_t step_id, const StepAlloc *step, uint64_t gpus,
                      const Tuning *tuning)
{
    assert(!find_claim(claims, step_id));
    gpus &= first_bits(claims->run->node_alloc->n_gpus);
    if (!gpus)
        return;
    if (tuning)
        gpu_claims_wake(claims);
    VEC_PUSH(&claims->all,
             (struct claim){
                 .step_id = step_id, .step = step, .gpus = gpus, .tuning = tuning, .begin_ms = clock_steady_ms()});
    struct claim *claim = &claims->all.items[claims->all.count - 1];
    if (tuning || needs_limits(claims, claim))
        ask(claims, claim, CLAIM__ACTION__BEGIN);
    else
        tell_probe(claims, claim, CLAIM__ACTION__BEGIN);
}

void gpu_claims_limit(struct gpu_claims *claims)
{
    struct claim *claim = find_claim(claims, STEP_BATCH);
    if (!claim)
        return;
    claim->is_limited = true;
    ask(claims, claim, CLAIM__ACTION__LIMIT);
}

/* On a GPU that the step has whole, the card's own figures are used. */
void gpu_claims_note_tasks(struct gpu_claims *claims, uint32_t step_id, const struct numbers *pids)
{
    struct claim *claim = find_claim(claims, step_id);
    if (!claim)
        return;
    bool shares = false;
    EACH_BIT (i, claim->gpus) {
        Gpu gpu = gpu_as_held(claims->run, claim->step, i);
        shares |= gpu_is_shared(&gpu);
    }
    if (!shares)
        return;
    VEC_EACH (pid, pids)
        VEC_PUSH(&claim->tasks, *pid);
    tell_probe(claims, claim, CLAIM__ACTION__BEGIN);
}

uint64_t gpu_claims_gpus(const struct gpu_claims *claims, uint32_t step_id)
{
    const struct claim *claim = find_claim(claims, step_id);
    return claim ? claim->gpus : 0;
}

const StepAlloc *gpu_claims_step(const struct gpu_claims *claims, uint32_t step_id)
{
    const struct claim *claim = find_claim(claims, step_id);
    return claim ? claim->step : NULL;
}

const char *gpu_claims_excess(const struct gpu_claims *claims, uint32_t step_id)
{
    const struct claim *claim = find_claim(claims, step_id);
    return claim ? buf_text(&claim->excess) : "";
}

void gpu_claims_format_settings(struct buf *out, const struct gpu_claims *claims, uint32_t step_id)
{
    const struct claim *claim = find_claim(claims, step_id);
    if (!claim || !claim->tuning)
        return;
    const ClaimAnswer *answer = claim->questions[CLAIM__ACTION__BEGIN].answer;
    const char *warning =
        answer ? answer->warning : "the GPUs' clocks and power limit are not set yet: the GPU probe does not answer";
    if (*warning)
        buf_printf(out, "berth: warning: %s: %s\n", claims->run->node->name, warning);
    if (answer)
        buf_puts(out, answer->speeds);
}

void gpu_claims_read_all(struct gpu_claims *claims)
{
    VEC_EACH (claim, &claims->all)
        if (!claim->is_ending && !claim->questions[CLAIM__ACTION__READ].serial)
            ask(claims, claim, CLAIM__ACTION__READ);
}

bool gpu_claims_any_is_reading(const struct gpu_claims *claims)
{
    VEC_EACH (claim, &claims->all)
        if (claim->questions[CLAIM__ACTION__READ].serial)
            return true;
    return false;
}

void gpu_claims_end(struct gpu_claims *claims, uint32_t step_id)
{
    struct claim *claim = find_claim(claims, step_id);
    if (!claim)
        return;
    assert(!claim->is_ending);
    claim->is_ending = true;
    ask(claims, claim, CLAIM__ACTION__END);
}

void gpu_claims_forget(struct gpu_claims *claims, uint32_t step_id)
{
    struct claim *claim = find_claim(claims, step_id);
    if (!claim)
        return;
    /* The job's own claim ends with the supervisor. */
    if (!claim->questions[CLAIM__ACTION__END].answer && step_id != STEP_BATCH && !is_dormant(claims))
        VEC_PUSH(&claims->unconfirmed, step_id);
    claim_done(claim);
    /* The order is kept, since a step's settings go on top of those that came before. */
    size_t later = (size_t)(claims->all.items + claims->all.count - claim) - 1;
    memmove(claim, claim + 1, later * sizeof(*claim));
    claims->all.count--;
}

bool gpu_claims_is_pending(const struct gpu_claims *claims, uint32_t step_id, Claim__Action question)
{
    const struct claim *claim = find_claim(claims, step_id);
    return claim && claim->questions[question].serial;
}

const ClaimAnswer *gpu_claims_answer(const struct gpu_claims *claims, uint32_t step_id, Claim__Action question)
{
    const struct claim *claim = find_claim(claims, step_id);
    return claim ? claim->questions[question].answer : NULL;
}

void gpu_claims_add_usage(Usage *usage, const ClaimAnswer *answer)
{
    for (size_t i = 0; answer && i < answer->n_uses; i++)
        usage_add_gpu(usage, answer->uses[i]);
}
