#include "daemon/supervisor/steps/steps.h"

#include "lib/base/dates.h"
#include "lib/base/map.h"

/* An srun that waits for its step. */
struct waiting_srun {
    struct channel *channel;
    StepLaunch *launch; /* on the heap */
    size_t size;
};

/* What is remembered of a step that will not start again. */
struct past_step {
    const struct error *refusal; /* or NULL */
};

struct steps {
    const struct services *services;
    VEC(struct step *) live;
    VEC(struct waiting_srun) waiting;
    struct arena arena;
    struct map past;           /* by id */
    struct numbers unreported; /* of those, the refused ones that have yet to be reported */
    uint32_t next_id;          /* above that of every numbered step that the controller has named */
    int64_t paused_at_ms;      /* NEVER while time runs */
};

struct steps *steps_new(const struct services *services)
{
    struct steps *steps = xcalloc(1, sizeof(*steps));
    *steps = (struct steps){.services = services, .paused_at_ms = clock_steady_ms()};
    return steps;
}

void steps_free(struct steps *steps)
{
    VEC_EACH (step, &steps->live)
        step_free(*step);
    VEC_FREE(&steps->live);
    VEC_EACH (srun, &steps->waiting)
        record_free(srun->launch);
    VEC_FREE(&steps->waiting);
    map_done(&steps->past);
    numbers_done(&steps->unreported);
    arena_done(&steps->arena);
    free(steps);
}

static struct step *find_live(const struct steps *steps, uint32_t id)
{
    VEC_EACH (step, &steps->live)
        if (step_record(*step)->id == id)
            return *step;
    return NULL;
}

static const struct past_step *find_past(const struct steps *steps, uint32_t id)
{
    return map_get(&steps->past, &id, sizeof(id));
}

static struct past_step *add_past(struct steps *steps, uint32_t id)
{
    struct past_step *past = ARENA_NEW(&steps->arena, struct past_step, 1);
    map_put(&steps->past, &id, sizeof(id), past);
    return past;
}

/* False if it must go on waiting. Otherwise its launch has been taken over or freed. */
static bool serve(struct steps *steps, const struct waiting_srun *srun)
{
    bool is_stopping = phase_is_stopping(steps->services->phase);
    if (!is_stopping && phase_now(steps->services->phase) != PHASE_RUNNING)
        return false;
    struct step *step = find_live(steps, srun->launch->step);
    const struct past_step *past = find_past(steps, srun->launch->step);
    if (!step && !past && !is_stopping)
        return false;
    if (step && step_launch(step, srun->channel, srun->launch))
        return true;

    record_free(srun->launch);
    if (past && past->refusal)
        frame_put_failure(&srun->channel->out, past->refusal);
    channel_send(srun->channel, EMPTY_MESSAGE(STEP_DONE, step_done));
    return true;
}

static void serve_waiting(struct steps *steps)
{
    size_t kept = 0;
    VEC_EACH (srun, &steps->waiting)
        if (!serve(steps, srun))
            steps->waiting.items[kept++] = *srun;
    steps->waiting.count = kept;
}

/* False if the step is known already, or comes too late to be reported. */
static bool note_id(struct steps *steps, uint32_t id)
{
    if (id < STEP_INTERACTIVE)
        steps->next_id = MAX(steps->next_id, id + 1);
    if (id == STEP_BATCH || phase_has_ended(steps->services->phase))
        return false;
    return !find_live(steps, id) && !find_past(steps, id);
}

void steps_refuse(struct steps *steps, uint32_t step_id, const struct error *why)
{
    if (!note_id(steps, step_id))
        return;
    add_past(steps, step_id)->refusal = arena_copy(&steps->arena, why, sizeof(*why));
    VEC_PUSH(&steps->unreported, step_id);
    serve_waiting(steps);
}

/* The count of the step's nodes if this one is not among them. It goes by name, since the controller numbers a job's
 * nodes afresh when the job gives some back. */
static size_t find_step_node(const struct run *run, const Step *record)
{
    size_t index = 0;
    while (index < record->n_node_allocs && !streq(record->node_allocs[index]->node, run->node_alloc->node))
        index++;
    return index;
}

void steps_allow(struct steps *steps, const Step *record)
{
    const struct run *run = steps->services->run;
    size_t step_node = find_step_node(run, record);
    struct step *known = find_live(steps, record->id);
    if (known)
        step_set_time_limit(known, record->time_limit_min);
    if (!note_id(steps, record->id) || step_node == record->n_node_allocs)
        return;
    if (!step_fits(run, record, step_node)) {
        struct error why;
        error_set(&why, "the step does not fit in what job %u has on %s", run->job->id, run->node->name);
        steps_refuse(steps, record->id, &why);
        return;
    }
    VEC_PUSH(&steps->live, step_new(steps->services, record, step_node));
    serve_waiting(steps);
}

void steps_signal_unstarted(struct steps *steps, int number)
{
    VEC_EACH (step, &steps->live)
        step_signal_if_unstarted(*step, number);
}

/* As the job's other nodes do at the same time. */
static void signal_all_steps(struct steps *steps, int number)
{
    steps_signal_unstarted(steps, number);
    SCOPED(numbers, pids);
    VEC_EACH (step, &steps->live)
        step_list_recipients(*step, number, &pids);
    proc_tree_signal_with_job(steps->services->tree, &pids, number);
}

void steps_signal(struct steps *steps, const Signal *signal)
{
    bool is_for_all = signal->target == SIGNAL__TARGET__STEPS;
    if (is_for_all && !signal->cancel) {
        signal_all_steps(steps, (int)signal->number);
        return;
    }
    VEC_EACH (step, &steps->live) {
        if (!is_for_all && step_record(*step)->id != signal->step)
            continue;
        if (signal->cancel)
            step_cancel(*step);
        else
            step_signal(*step, (int)signal->number);
    }
}

bool steps_print(struct steps *steps, const char *text)
{
    VEC_EACH (step, &steps->live)
        if (step_print(*step, text))
            return true;
    return false;
}

const Step *steps_find_record(const struct steps *steps, uint32_t step_id)
{
    const struct step *step = find_live(steps, step_id);
    return step ? step_record(step) : NULL;
}

void steps_describe(const struct steps *steps, struct arena *arena, RunState *state)
{
    state->next_step = steps->next_id;
    state->steps = ARENA_NEW(arena, Step *, steps->live.count);
    VEC_EACH (step, &steps->live)
        state->steps[state->n_steps++] = (Step *)step_record(*step);
}

void steps_launch(struct steps *steps, struct channel *srun, const StepLaunch *launch)
{
    struct waiting_srun waiting = {
        .channel = srun,
        .launch = record_clone(launch),
        .size = sizeof(*launch) + step_launch__get_packed_size(launch),
    };
    if (!serve(steps, &waiting))
        VEC_PUSH(&steps->waiting, waiting);
}

static struct waiting_srun *find_waiting(const struct steps *steps, const struct channel *channel)
{
    VEC_EACH (srun, &steps->waiting)
        if (srun->channel == channel)
            return srun;
    return NULL;
}

size_t steps_waiting_bytes(const struct steps *steps, const struct channel *srun)
{
    const struct waiting_srun *waiting = find_waiting(steps, srun);
    return waiting ? waiting->size : 0;
}

bool steps_holds_back(const struct steps *steps, const struct channel *srun)
{
    const struct step *step = steps_find_by_caller(steps, srun);
    return step ? step_holds_back(step, srun) : find_waiting(steps, srun) != NULL;
}

void steps_attach(struct steps *steps, struct channel *sattach, uint32_t step_id)
{
    struct step *step = find_live(steps, step_id);
    if (!step || !step_attach(step, sattach))
        channel_send(sattach, EMPTY_MESSAGE(STEP_DONE, step_done));
}

struct step *steps_find_by_caller(const struct steps *steps, const struct channel *channel)
{
    VEC_EACH (step, &steps->live)
        if (step_has_caller(*step, channel))
            return *step;
    return NULL;
}

void steps_drop_channel(struct steps *steps, const struct channel *channel)
{
    struct waiting_srun *waiting = find_waiting(steps, channel);
    if (waiting) {
        record_free(waiting->launch);
        VEC_SWAP_OUT(&steps->waiting, waiting - steps->waiting.items);
    }
    VEC_EACH (step, &steps->live)
        step_drop_channel(*step, channel);
}

void steps_pause(struct steps *steps)
{
    steps->paused_at_ms = MIN(steps->paused_at_ms, clock_steady_ms());
}

void steps_resume(struct steps *steps)
{
    if (steps->paused_at_ms == NEVER)
        return;
    int64_t paused_ms = clock_steady_ms() - steps->paused_at_ms;
    steps->paused_at_ms = NEVER;
    VEC_EACH (step, &steps->live)
        step_resume(*step, paused_ms);
    serve_waiting(steps);
}

void steps_note_job_stop(struct steps *steps, JobState cause, const char *detail)
{
    VEC_EACH (step, &steps->live)
        step_note_job_stop(*step, cause, detail);
    serve_waiting(steps);
}

void steps_give_up(struct steps *steps, const char *cause)
{
    VEC_EACH (step, &steps->live)
        step_give_up(*step, cause);
}

size_t steps_count(const struct steps *steps)
{
    return steps->live.count;
}

uint32_t steps_any_id(const struct steps *steps)
{
    return steps->live.count ? step_record(steps->live.items[0])->id : STEP_BATCH;
}

bool steps_reap(struct steps *steps, const struct ended_child *child)
{
    VEC_EACH (step, &steps->live)
        if (step_reap(*step, child))
            return true;
    return false;
}

void steps_watch(struct steps *steps, struct poller *poller)
{
    VEC_EACH (step, &steps->live)
        step_watch(*step, poller);
}

static void report_refusals(struct steps *steps)
{
    VEC_EACH (id, &steps->unreported) {
        Report report = REPORT__INIT;
        report.kind = REPORT__KIND__STEP_ENDED;
        report.step = *id;
        report.state = JOB_STATE__FAILED;
        journal_report(steps->services->journal, &report);
    }
    steps->unreported.count = 0;
}

void steps_advance(struct steps *steps)
{
    report_refusals(steps);
    for (size_t i = steps->live.count; i--;) {
        struct step *step = steps->live.items[i];
        if (!step_advance(step))
            continue;
        add_past(steps, step_record(step)->id);
        VEC_SWAP_OUT(&steps->live, i);
        step_free(step);
    }
}
