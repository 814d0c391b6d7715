/* Sending SIGKILL until it works, and saying so when it does not.
 *
 * A process that waits in the kernel, for a hung file system or driver, outlasts SIGKILL. After UnkillableStepTimeout
 * the agent is told, which logs it, runs UnkillableStepProgram and tells the controller. The signal is still sent now
 * and then, and the job ends as usual if its processes ever go. */
#include "daemon/supervisor/supervisor.h"
#include "lib/base/procfs.h"

enum { DEFAULT_TIMEOUT_S = 60 };

void kill_timer_start(struct kill_timer *timer, int64_t at_ms)
{
    if (at_ms < timer->first_ms)
        timer->first_ms = timer->next_ms = at_ms;
}

/* A process may have forked as it was killed, so the first repeats come soon. */
bool kill_timer_is_due(struct kill_timer *timer, int64_t now_ms)
{
    enum { SHORTEST_MS = 100, LONGEST_MS = 1000, WHEN_STUCK_MS = 5000 };
    if (now_ms < timer->next_ms)
        return false;
    int64_t pause_ms = MAX(SHORTEST_MS, MIN((now_ms - timer->first_ms) / 4, LONGEST_MS));
    timer->next_ms = now_ms + (timer->is_stuck ? WHEN_STUCK_MS : pause_ms);
    return true;
}

uint32_t stuck_timeout_s(const struct supervisor *supervisor)
{
    uint32_t timeout_s = supervisor->launch->unkillable_timeout_s;
    return timeout_s ? timeout_s : DEFAULT_TIMEOUT_S;
}

void stuck_tell_agent(struct supervisor *supervisor)
{
    if (!supervisor->stuck || !supervisor->agent)
        return;
    channel_send(&supervisor->agent->channel, MESSAGE(STUCK, stuck, supervisor->stuck));
    supervisor->stuck->repeated = true;
}

static uint32_t find_step_id(const struct supervisor *supervisor, const struct step *step)
{
    if (step)
        return step->record->id;
    if (!supervisor->script_pid && supervisor->steps.count)
        return supervisor->steps.items[0]->record->id;
    return STEP_BATCH;
}

bool stuck_check(struct supervisor *supervisor, struct step *step, const struct numbers *pids, int64_t now_ms)
{
    SCOPED(buf, cause);
    struct kill_timer *timer = step ? &step->kill_timer : &supervisor->kill_timer;
    uint32_t timeout_s = stuck_timeout_s(supervisor);
    if (timer->is_stuck || now_ms - timer->first_ms < (int64_t)timeout_s * 1000)
        return false;
    timer->is_stuck = true;
    uint32_t step_id = find_step_id(supervisor, step);
    bool is_known = supervisor->stuck && supervisor->stuck->repeated && supervisor->stuck->step == step_id;
    process_format_survivors(&cause, pids, timeout_s);
    record_free(supervisor->stuck);
    supervisor->stuck = record_new(&stuck__descriptor);
    supervisor->stuck->step = step_id;
    supervisor->stuck->repeated = is_known;
    supervisor->stuck->whole_job = supervisor->kill_timer.is_stuck;
    record_set_text(&supervisor->stuck->cause, cause.data);
    if (!step)
        job_report_stopping(supervisor);
    stuck_tell_agent(supervisor);
    return true;
}

void stuck_release_srun(const struct supervisor *supervisor, struct step *step)
{
    SCOPED(arena, arena);
    Failure failure = FAILURE__INIT;
    failure.text = arena_printf(&arena, "the step's processes cannot be killed: %s", supervisor->stuck->cause);
    stream_tell(step, MESSAGE(FAILURE, failure, &failure));
}

void stuck_clear(struct supervisor *supervisor, struct step *step)
{
    struct kill_timer *timer = step ? &step->kill_timer : &supervisor->kill_timer;
    *timer = KILL_TIMER_OFF;
    if (!supervisor->stuck || supervisor->kill_timer.is_stuck)
        return;
    VEC_EACH (other, &supervisor->steps)
        if ((*other)->kill_timer.is_stuck)
            return;
    record_set_text(&supervisor->stuck->cause, "");
    stuck_tell_agent(supervisor);
    record_free(supervisor->stuck);
    supervisor->stuck = NULL;
}
