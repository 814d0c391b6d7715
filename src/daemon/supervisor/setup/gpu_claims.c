/* Telling the node's probe which GPUs the job and its steps have. The probe sets their clocks, keeps count of their
 * use, and puts the clocks back when a claim ends or this process does. */
#include <errno.h>
#include <poll.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { RECONNECT_MS = 250, RETRY_MS = 10, FIGURES_WAIT_MS = 2000 };

static const Tuning *tuning_of(const struct supervisor *supervisor, const struct step *step)
{
    return step ? step->record->tuning : supervisor->launch->tuning;
}

static void send_claim(struct supervisor *supervisor, const struct step *step, Claim__Action action, uint32_t serial)
{
    Gpu *gpus[NODE_MAX_GPUS];
    Claim claim = CLAIM__INIT;
    claim.action = action;
    claim.step = step ? step->record->id : STEP_BATCH;
    claim.tuning = (Tuning *)tuning_of(supervisor, step);
    claim.serial = serial;
    claim.cgroup = (char *)text_or(supervisor->group_name, "");
    claim.gpus = gpus;
    EACH_BIT (i, (step ? step->binding.step_gpus : UINT64_MAX) & first_bits(supervisor->node_alloc->n_gpus))
        gpus[claim.n_gpus++] = supervisor->node_alloc->gpus[i];
    channel_send(&supervisor->probe.channel, MESSAGE(CLAIM, claim, &claim));
}

/* A new probe may have missed a claim. Repeating one is harmless. */
static bool reach_probe(struct supervisor *supervisor)
{
    SCOPED(arena, arena);
    struct probe_line *line = &supervisor->probe;
    if (line->channel.is_open)
        return true;
    int fd = socket_connect(state_probe_socket(&arena, supervisor->dir));
    line->retry_at_ms = fd < 0 ? clock_steady_ms() + RECONNECT_MS : NEVER;
    if (fd < 0)
        return false;
    channel_open(&line->channel, fd);
    VEC_EACH (id, &line->unended) {
        Claim end = CLAIM__INIT;
        end.action = CLAIM__ACTION__END;
        end.step = *id;
        channel_send(&line->channel, MESSAGE(CLAIM, claim, &end));
    }
    if (supervisor->script.claims)
        send_claim(supervisor, NULL, CLAIM__ACTION__BEGIN, 0);
    VEC_EACH (step, &supervisor->steps)
        if ((*step)->crew.claims)
            send_claim(supervisor, *step, CLAIM__ACTION__BEGIN, 0);
    return true;
}

static void hang_up(struct probe_line *line)
{
    channel_done(&line->channel);
    line->retry_at_ms = clock_steady_ms() + RECONNECT_MS;
}

static const ClaimAnswer *await_answer(struct probe_line *line, int64_t until_ms, struct arena *arena)
{
    for (int64_t left; (left = until_ms - clock_steady_ms()) > 0;) {
        const Message *message = channel_receive(&line->channel, arena, (int)left);
        if (!message && errno != ETIMEDOUT)
            hang_up(line);
        if (!message)
            break;
        if (message->body_case == MESSAGE__BODY_CLAIM_ANSWER && message->claim_answer->serial == line->serial)
            return message->claim_answer;
    }
    return NULL;
}

/* Settings and the job's totals are waited for until a hung probe has been replaced, which only an agent can do. */
static const ClaimAnswer *ask(struct supervisor *supervisor, const struct step *step, Claim__Action action,
                              struct arena *arena)
{
    bool matters =
        (tuning_of(supervisor, step) || !step) && action != CLAIM__ACTION__READ && !supervisor->control.hurry;
    int64_t until =
        clock_steady_ms() + FIGURES_WAIT_MS + (matters ? (int64_t)supervisor->launch->probe_deadline_s * 1000 : 0);
    do {
        if (reach_probe(supervisor)) {
            send_claim(supervisor, step, action, ++supervisor->probe.serial);
            const ClaimAnswer *answer = await_answer(&supervisor->probe, until, arena);
            if (answer)
                return answer;
        }
    } while (supervisor->agent && clock_steady_ms() < until && poll(NULL, 0, RETRY_MS) == 0);
    return NULL;
}

static struct crew *crew_of(struct supervisor *supervisor, struct step *step)
{
    return step ? &step->crew : &supervisor->script;
}

void claim_begin(struct supervisor *supervisor, struct step *step, struct buf *notice)
{
    SCOPED(arena, arena);
    const Tuning *tuning = tuning_of(supervisor, step);
    bool has_gpus = step ? step->binding.step_gpus : supervisor->node_alloc->n_gpus;
    if (!has_gpus || (!tuning && !supervisor->launch->confinement)) /* an emulated GPU has no use to count */
        return;
    const ClaimAnswer *answer = tuning ? ask(supervisor, step, CLAIM__ACTION__BEGIN, &arena) : NULL;
    if (!tuning && reach_probe(supervisor))
        send_claim(supervisor, step, CLAIM__ACTION__BEGIN, 0);
    crew_of(supervisor, step)->claims = true;
    if (tuning && (!answer || *answer->warning))
        buf_printf(notice, "berth: warning: %s: %s\n", supervisor->node,
                   answer ? answer->warning
                          : "the GPUs' clocks and power limit are not set yet: the GPU probe does not answer");
    if (answer)
        buf_puts(notice, answer->speeds);
}

const ClaimAnswer *claim_read(struct supervisor *supervisor, struct step *step, bool last, Usage *usage,
                              struct arena *arena)
{
    struct crew *crew = crew_of(supervisor, step);
    const ClaimAnswer *answer =
        crew->claims ? ask(supervisor, step, last ? CLAIM__ACTION__END : CLAIM__ACTION__READ, arena) : NULL;
    if (crew->claims && last && !answer && step)
        VEC_PUSH(&supervisor->probe.unended, step->record->id);
    crew->claims &= !last;
    for (size_t i = 0; answer && i < answer->n_uses; i++)
        usage_add_gpu(usage, answer->uses[i]);
    return answer;
}

void claims_listen(struct supervisor *supervisor)
{
    SCOPED(arena, arena);
    struct probe_line *line = &supervisor->probe;
    channel_flush(&line->channel);
    bool alive = channel_fill(&line->channel);
    while (channel_take(&line->channel, &arena)) /* answers that came too late */
        continue;
    if (!alive || line->channel.fault)
        hang_up(line);
}

int64_t claims_advance(struct supervisor *supervisor)
{
    if (clock_steady_ms() >= supervisor->probe.retry_at_ms)
        reach_probe(supervisor);
    return supervisor->probe.retry_at_ms;
}
