#include "daemon/agent/aftercare.h"

#include <signal.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/env.h"
#include "lib/base/log.h"
#include "lib/base/pidfd.h"
#include "lib/base/procfs.h"
#include "lib/cgroup/cgroup.h"
#include "lib/model/job.h"

enum { UNKILLABLE_PROGRAM_TIMEOUT_S = 300 };

/* If another process has the supervisor's id, the session is over: an id in use as a session's is not given out. */
static void list_session(const void *context, struct numbers *pids)
{
    const Report *ready = context;
    if (!ready->session)
        return;
    uint64_t started = process_start_ticks((pid_t)ready->session);
    if (!started || started == ready->session_start)
        process_session_members((pid_t)ready->session, pids);
}

bool aftercare_kill(const Report *ready)
{
    bool all_are_gone = pidfd_signal_listed(list_session, ready, SIGKILL) == 0;
    const char *limited = ready->aftercare ? ready->aftercare->limited_cgroup : "";
    all_are_gone &= cgroup_remove_dirs((const char *const *)ready->cgroups, ready->n_cgroups, limited);
    if (all_are_gone && ready->aftercare && *ready->aftercare->imex_file)
        unlink(ready->aftercare->imex_file);
    return all_are_gone;
}

bool aftercare_describe_survivors(const Report *ready, struct buf *cause)
{
    SCOPED(numbers, pids);
    for (size_t i = 0; !pids.count && i < ready->n_cgroups; i++)
        cgroup_list_processes(ready->cgroups[i], &pids);
    if (!pids.count)
        list_session(ready, &pids);
    if (!pids.count)
        return false;
    process_format_survivors(cause, &pids, ready->aftercare->unkillable_timeout_s);
    return true;
}

void aftercare_raise_alarm(struct helpers *helpers, const Stuck *stuck, const Aftercare *aftercare)
{
    log_line("job %u cannot be killed: %s", stuck->job_id, stuck->cause);
    if (!*aftercare->unkillable_program)
        return;
    SCOPED(env, env);
    env_set(&env, "SLURM_JOB_ID", "%u", stuck->job_id);
    env_set(&env, "SLURM_STEP_ID", "%u", stuck->step);
    SiteProgram site_program = SITE_PROGRAM__INIT;
    site_program.title = "UnkillableStepProgram";
    site_program.path = aftercare->unkillable_program;
    site_program.timeout_s = UNKILLABLE_PROGRAM_TIMEOUT_S;
    RECORD_BORROW(&site_program, environment, &env.entries);
    helpers_run_site_program(helpers, &site_program, helper_log_failure, NULL);
}

void aftercare_start_tidying(struct helpers *helpers, const Tidy *tidy, helper_answer *done, void *context)
{
    struct helper_terms terms = {
        .title = "The removal of private folders", .timeout_s = UNLIMITED, .answer = done, .context = context};
    helpers_ask(helpers, MESSAGE(TIDY, tidy, (Tidy *)tidy), &terms);
}

void aftercare_start_epilog(struct helpers *helpers, const Attempt *attempt, const Aftercare *aftercare,
                            helper_answer *done, void *context)
{
    SCOPED(env, env);
    SiteProgram site_program = *aftercare->epilog;
    site_program.waiting = (Attempt *)attempt;
    for (size_t i = 0; i < site_program.n_environment; i++)
        env_put(&env, site_program.environment[i]);
    env_set_count(&env, "SLURM_JOB_END_TIME", (uint64_t)(aftercare->booted_ms + clock_steady_ms()) / 1000);
    RECORD_BORROW(&site_program, environment, &env.entries);
    log_line("the supervisor of job %u was killed; the agent runs the job's Epilog", attempt->job_id);

    /* The helper keeps the deadline, which starts only when it has its locks. */
    struct helper_terms terms = {
        .title = site_program.title, .timeout_s = UNLIMITED, .answer = done, .context = context};
    helpers_ask(helpers, MESSAGE(SITE_PROGRAM, site_program, &site_program), &terms);
}
