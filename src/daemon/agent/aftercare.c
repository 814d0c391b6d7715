#include "daemon/agent/aftercare.h"

#include <signal.h>

#include "lib/base/dates.h"
#include "lib/base/env.h"
#include "lib/base/log.h"
#include "lib/base/procfs.h"
#include "lib/cgroup/cgroup.h"
#include "lib/model/job.h"

enum { UNKILLABLE_PROGRAM_TIMEOUT_S = 300 };

/* If another process has the id, the session is over: an id in use as a session's is not given out. */
static void list_session(const Report *ready, struct numbers *pids)
{
    uint64_t started = process_start_ticks((pid_t)ready->session);
    if (ready->session && (!started || started == ready->session_start))
        process_session_members((pid_t)ready->session, pids);
}

bool aftercare_kill(const Report *ready)
{
    SCOPED(numbers, pids);
    list_session(ready, &pids);
    VEC_EACH (pid, &pids)
        kill((pid_t)*pid, SIGKILL);
    bool gone = !pids.count;
    for (size_t i = 0; i < ready->n_cgroups; i++)
        gone &= cgroup_remove(ready->cgroups[i]);
    return gone;
}

void aftercare_check_survivors(struct tenant *tenant, const Report *ready)
{
    SCOPED(numbers, pids);
    SCOPED(buf, cause);
    int64_t now = clock_steady_ms();
    uint32_t timeout_s = ready->aftercare->unkillable_timeout_s;
    if (!tenant->first_kill_ms)
        tenant->first_kill_ms = now;
    if (now - tenant->first_kill_ms < (int64_t)timeout_s * 1000)
        return;
    for (size_t i = 0; !pids.count && i < ready->n_cgroups; i++)
        cgroup_list_processes(ready->cgroups[i], &pids);
    if (!pids.count)
        list_session(ready, &pids);
    if (!pids.count)
        return;
    process_format_survivors(&cause, &pids, timeout_s);
    Stuck stuck = STUCK__INIT;
    stuck.cause = cause.data;
    stuck.step = STEP_BATCH;
    stuck.whole_job = true;
    tenant_stuck(tenant, &stuck);
}

void aftercare_raise_alarm(struct helpers *helpers, const Stuck *stuck, const Aftercare *aftercare)
{
    SCOPED(env, env);
    log_line("job %u cannot be killed: %s", stuck->job_id, stuck->cause);
    if (!*aftercare->unkillable_program)
        return;
    env_set(&env, "SLURM_JOB_ID", "%u", stuck->job_id);
    env_set(&env, "SLURM_STEP_ID", "%u", stuck->step);
    Errand errand = ERRAND__INIT;
    errand.title = "UnkillableStepProgram";
    errand.path = aftercare->unkillable_program;
    errand.timeout_s = UNKILLABLE_PROGRAM_TIMEOUT_S;
    RECORD_BORROW(&errand, environment, &env.entries);
    helpers_run_errand(helpers, &errand, helper_log_failure, NULL);
}

static void on_epilog_done(void *agent, const Message *request, const Message *answer)
{
    bool failed = answer->body_case == MESSAGE__BODY_FAILURE;
    agent_end_epilog(agent, request->errand->waiting, failed ? answer->failure->text : "");
}

/* The helper keeps the deadline, which starts only when it has its locks. */
void aftercare_start_epilog(struct helpers *helpers, const struct tenant *tenant, const Aftercare *aftercare)
{
    SCOPED(env, env);
    Errand errand = *aftercare->epilog;
    Attempt attempt = attempt_of(tenant->job_id, tenant->attempt);
    errand.waiting = &attempt;
    for (size_t i = 0; i < errand.n_environment; i++)
        env_put(&env, errand.environment[i]);
    env_set_count(&env, "SLURM_JOB_END_TIME", (uint64_t)(aftercare->booted_ms + clock_steady_ms()) / 1000);
    RECORD_BORROW(&errand, environment, &env.entries);
    log_line("the supervisor of job %u was killed; the agent runs the job's Epilog", tenant->job_id);
    struct helper_terms terms = {
        .title = errand.title, .timeout_s = UNLIMITED, .answer = on_epilog_done, .context = tenant->agent};
    helpers_ask(helpers, MESSAGE(ERRAND, errand, &errand), &terms);
}
