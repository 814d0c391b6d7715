#include "daemon/supervisor/monitor/sstat.h"

#include <assert.h>

struct sstat {
    const struct phase_machine *phase;
    struct proc_tree *tree;
    struct gpu_claims *claims;
    VEC(struct channel *) waiting;
};

struct sstat *sstat_new(const struct phase_machine *phase, struct proc_tree *tree, struct gpu_claims *claims)
{
    struct sstat *sstat = xcalloc(1, sizeof(*sstat));
    *sstat = (struct sstat){.phase = phase, .tree = tree, .claims = claims};
    return sstat;
}

void sstat_free(struct sstat *sstat)
{
    VEC_FREE(&sstat->waiting);
    free(sstat);
}

void sstat_ask(struct sstat *sstat, struct channel *caller)
{
    assert(!sstat_is_waiting(sstat, caller));
    if (!sstat->waiting.count)
        gpu_claims_read_all(sstat->claims);
    VEC_PUSH(&sstat->waiting, caller);
    sstat_advance(sstat);
}

bool sstat_is_waiting(const struct sstat *sstat, const struct channel *caller)
{
    VEC_EACH (channel, &sstat->waiting)
        if (*channel == caller)
            return true;
    return false;
}

void sstat_drop_channel(struct sstat *sstat, const struct channel *caller)
{
    VEC_DROP(&sstat->waiting, caller);
}

static Step *measure(const struct sstat *sstat, struct proc_group *group, struct arena *arena)
{
    SCOPED(numbers, pids);
    proc_tree_list_group(sstat->tree, group, &pids);
    Step *step = ARENA_NEW(arena, Step, 1);
    step__init(step);
    step->id = proc_group_terms(group)->step_id;
    step->usage = ARENA_NEW(arena, Usage, 1);
    *step->usage = proc_group_sample(group, &pids);
    gpu_claims_add_usage(step->usage, gpu_claims_answer(sstat->claims, step->id, CLAIM__ACTION__READ));
    return step;
}

void sstat_advance(struct sstat *sstat)
{
    if (!sstat->waiting.count || gpu_claims_any_is_reading(sstat->claims))
        return;
    SCOPED(arena, arena);
    const struct proc_groups *steps = proc_tree_steps(sstat->tree);
    Measured measured = MEASURED__INIT;
    measured.steps = ARENA_NEW(&arena, Step *, steps->count + 1);
    if (!phase_has_ended(sstat->phase))
        measured.steps[measured.n_steps++] = measure(sstat, proc_tree_batch(sstat->tree), &arena);
    VEC_EACH (step, steps)
        measured.steps[measured.n_steps++] = measure(sstat, *step, &arena);

    const ClaimAnswer *of_job = gpu_claims_answer(sstat->claims, STEP_BATCH, CLAIM__ACTION__READ);
    if (of_job) {
        measured.gpus = of_job->uses;
        measured.n_gpus = of_job->n_uses;
    }
    VEC_EACH (channel, &sstat->waiting)
        channel_send(*channel, MESSAGE(MEASURED, measured, &measured));
    sstat->waiting.count = 0;
}
