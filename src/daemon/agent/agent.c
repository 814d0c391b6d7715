#include "daemon/agent/agent.h"

#include <assert.h>
#include <errno.h>

#include "lib/base/text.h"
#include "lib/model/job.h"
#include "lib/wire/features.h"

#define SUPERVISOR_KILLED "its supervisor was killed"
#define THIS_AGENT "the node's agent"

enum job_stage {
    JOB_SUPERVISED, /* or about to be */
    JOB_CLEARING,   /* its supervisor has gone, and what that left is being killed */
    JOB_TIDYING,    /* its private folders are being removed */
    JOB_IN_EPILOG,  /* which the agent runs in its supervisor's place */
    JOB_ENDED,      /* JOB_ENDED is among its reports; its supervisor may still be there */
};

struct agent_job {
    struct agent *agent;
    Attempt attempt;
    enum job_stage stage;
    uint64_t serial;        /* of its launch, if that came on the present connection; or 0 */
    void *supervisor;       /* the connection to it, or NULL if it has gone */
    struct reports reports; /* the first is READY */
    VEC(Message *) held;    /* on the heap: orders that wait for READY to tell what the supervisor can do */
    char *launch_refusal;   /* on the heap: why the supervisor would not take the job; or NULL */
    Stuck *stuck;           /* on the heap, while it has processes that cannot be killed; or NULL */
    int64_t first_kill_ms;  /* in JOB_CLEARING, on the steady clock; or 0 */
};

struct agent {
    const struct agent_io *io;
    VEC(struct agent_job *) jobs;
    uint64_t last_serial;
};

struct agent *agent_new(const struct agent_io *io)
{
    struct agent *agent = xcalloc(1, sizeof(*agent));
    agent->io = io;
    return agent;
}

static void drop_reports(struct reports *reports)
{
    VEC_EACH (report, reports)
        record_free(*report);
    VEC_FREE(reports);
}

static void drop_held_orders(struct agent_job *job)
{
    VEC_EACH (message, &job->held)
        record_free(*message);
    VEC_FREE(&job->held);
}

static struct agent_job *add_job(struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    struct agent_job *job = xcalloc(1, sizeof(*job));
    *job = (struct agent_job){.agent = agent, .attempt = attempt_of(job_id, attempt)};
    VEC_PUSH(&agent->jobs, job);
    return job;
}

static void free_job(struct agent_job *job)
{
    const struct agent_io *io = job->agent->io;
    if (job->supervisor)
        io->hang_up(io->context, job->supervisor);
    VEC_DROP(&job->agent->jobs, job);
    drop_reports(&job->reports);
    drop_held_orders(job);
    free(job->launch_refusal);
    record_free(job->stuck);
    free(job);
}

void agent_free(struct agent *agent)
{
    for (size_t i = agent->jobs.count; i--;)
        free_job(agent->jobs.items[i]);
    VEC_FREE(&agent->jobs);
    free(agent);
}

static struct agent_job *find_job(const struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    VEC_EACH (job, &agent->jobs)
        if ((*job)->attempt.job_id == job_id && (*job)->attempt.number == attempt)
            return *job;
    return NULL;
}

const Attempt *agent_job_attempt(const struct agent_job *job)
{
    return &job->attempt;
}

/* NULL until that has come. */
static const Report *ready_of(const struct agent_job *job)
{
    return job->reports.count ? job->reports.items[0] : NULL;
}

/* ---- To the controller ---- */

static void tell_controller(const struct agent *agent, const Message *message)
{
    agent->io->tell_controller(agent->io->context, message);
}

/* The agent says which job a report is about, so a supervisor can speak only for its own. */
static void pass_on(const struct agent_job *job, Report report)
{
    report.attempt = (Attempt *)&job->attempt;
    report.aftercare = NULL;
    tell_controller(job->agent, MESSAGE(REPORT, report, &report));
}

/* The supervisor leaves the private folders to the process of the Epilog, which may be killed or not start. */
static void tidy_after_failure(const struct agent_job *job, const Report *ended)
{
    const Aftercare *aftercare = ready_of(job) ? ready_of(job)->aftercare : NULL;
    if (job->stage == JOB_SUPERVISED && aftercare && aftercare->n_base_paths &&
        (*ended->epilog_failure || *ended->node_fault))
        job->agent->io->start_tidying(job->agent->io->context, &job->attempt, aftercare);
}

static void keep(struct agent_job *job, const Report *report)
{
    if (report->kind == REPORT__KIND__JOB_ENDED) {
        tidy_after_failure(job, report);
        job->stage = JOB_ENDED;
    }
    VEC_PUSH(&job->reports, record_clone(report));
    pass_on(job, *report);
}

static void pass_on_stuck(const struct agent_job *job)
{
    if (job->stuck && job->stage != JOB_ENDED)
        tell_controller(job->agent, MESSAGE(STUCK, stuck, job->stuck));
}

static void forget_stuck(struct agent_job *job)
{
    record_free(job->stuck);
    job->stuck = NULL;
}

static void take_stuck(struct agent_job *job, const Stuck *stuck)
{
    const struct agent_io *io = job->agent->io;
    forget_stuck(job);
    if (!*stuck->cause)
        return;
    job->stuck = record_clone(stuck);
    job->stuck->job_id = job->attempt.job_id;
    job->stuck->attempt = job->attempt.number;
    pass_on_stuck(job);
    const Report *ready = ready_of(job);
    if (!stuck->repeated && ready && ready->aftercare)
        io->raise_alarm(io->context, job->stuck, ready->aftercare);
}

/* `fault` is "" if the node is not known to be at fault. This frees the job. */
static void report_never_started(struct agent_job *job, const char *fault)
{
    const struct agent_io *io = job->agent->io;
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__NEVER_STARTED;
    report.launch_case = REPORT__LAUNCH_SERIAL;
    report.serial = job->serial;
    report.node_fault = (char *)fault;
    io->remove_files(io->context, &job->attempt);
    pass_on(job, report);
    free_job(job);
}

/* `cause` is an errno, or 0. */
static void report_no_supervisor(struct agent_job *job, int cause)
{
    struct error fault = {0};
    if (cause)
        error_set(&fault, "cannot start a supervisor: %s", strerror(cause));
    report_never_started(job, fault.text);
}

static void report_order_refused(const struct agent_job *job, const char *why)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__ORDER_REFUSED;
    report.failure = (char *)why;
    pass_on(job, report);
}

void agent_enrol(struct agent *agent, int64_t steady_us)
{
    SCOPED(arena, arena);
    Register enrol = REGISTER__INIT;
    enrol.node = (char *)agent->io->node;
    enrol.boot_id = (char *)agent->io->boot_id;
    enrol.origin = (char *)text_or(agent->io->origin, "");
    enrol.agent_id = (char *)text_or(agent->io->agent_id, "");
    enrol.sent_us = steady_us;
    enrol.features = (char **)features_own().names;
    enrol.n_features = features_own().count;
    enrol.attempts = ARENA_NEW(&arena, Attempt *, agent->jobs.count);
    agent->last_serial = 0;
    VEC_EACH (job, &agent->jobs) {
        (*job)->serial = 0;
        enrol.kept_reports += (uint32_t)(*job)->reports.count;
        enrol.attempts[enrol.n_attempts++] = &(*job)->attempt;
    }
    tell_controller(agent, MESSAGE(ENROL, enrol, &enrol));
    VEC_EACH (job, &agent->jobs) {
        VEC_EACH (report, &(*job)->reports)
            pass_on(*job, **report);
        pass_on_stuck(*job);
    }
}

/* ---- Orders ---- */

static void tell_supervisor(const struct agent_job *job, const Message *message)
{
    if (job->supervisor)
        job->agent->io->tell_supervisor(job->agent->io->context, job->supervisor, message);
}

/* The controller must not wait for the step to end, nor its srun for it to start. */
static void end_refused_step(const struct agent_job *job, uint32_t step_id, const struct error *why)
{
    Report ended = REPORT__INIT;
    ended.kind = REPORT__KIND__STEP_ENDED;
    ended.step = step_id;
    ended.state = JOB_STATE__FAILED;
    pass_on(job, ended);

    Failure failure = FAILURE__INIT;
    failure.code = why->code;
    failure.text = (char *)why->text;
    failure.hint = (char *)why->hint;
    RefusedStep refused = REFUSED_STEP__INIT;
    refused.step = step_id;
    refused.failure = &failure;
    tell_supervisor(job, MESSAGE(ORDER, order, ORDER(REFUSED_STEP, refused_step, &refused)));
}

static void refuse(const struct agent_job *job, const Order *order, const struct error *why)
{
    report_order_refused(job, why->hint);
    if (order->kind_case == ORDER__KIND_STEP)
        end_refused_step(job, order->step->id, why);
}

/* Release 0.1.0 lists no features, and would not see that an order needs any. */
static bool supervisor_can_obey(const struct agent_job *job, const Message *message, struct error *err)
{
    const Report *ready = ready_of(job);
    struct features offered = {0};
    if (ready)
        offered = (struct features){.names = ready->features, .count = ready->n_features};
    const char *lack = features_find_lack(message, offered);
    if (!lack)
        return true;
    return REFUSE(err, ERR_NEWER_RELEASE_NEEDED,
                  "job %u began under an earlier release of Berth, which lacks \"%.64s\"", job->attempt.job_id, lack);
}

static void forward(struct agent_job *job, const Message *message)
{
    if (!job->supervisor)
        return;
    struct error why;
    if (!ready_of(job) && (message->n_needs || job->held.count))
        VEC_PUSH(&job->held, record_clone(message));
    else if (supervisor_can_obey(job, message, &why))
        tell_supervisor(job, message);
    else
        refuse(job, message->order, &why);
}

static void forward_held_orders(struct agent_job *job)
{
    assert(ready_of(job));
    VEC_EACH (message, &job->held)
        forward(job, *message);
    drop_held_orders(job);
}

/* Nothing but its files and its memory is left to act on, so any supervisor can be told. */
static void forget(struct agent_job *job, const Message *message)
{
    tell_supervisor(job, message);
    job->agent->io->remove_files(job->agent->io->context, &job->attempt);
    free_job(job);
}

/* `job` is NULL unless the run is here already. */
static void launch(struct agent *agent, struct agent_job *job, const Message *message)
{
    const Order *order = message->order;
    uint64_t serial = order->launch->serial;
    if (serial && serial <= agent->last_serial) /* it is a copy */
        return;
    agent->last_serial = serial;
    if (job) {
        job->serial = serial;
        return;
    }
    job = add_job(agent, order->attempt->job_id, order->attempt->number);
    job->serial = serial;

    struct error why;
    if (!features_check(message, THIS_AGENT, &why)) {
        report_never_started(job, why.hint);
        return;
    }
    errno = 0;
    job->supervisor = agent->io->start_supervisor(agent->io->context, job, message);
    if (!job->supervisor)
        report_no_supervisor(job, errno);
}

void agent_obey(struct agent *agent, const Message *message)
{
    if (message->body_case != MESSAGE__BODY_ORDER || !message->order->attempt)
        return;
    const Order *order = message->order;
    struct agent_job *job = find_job(agent, order->attempt->job_id, order->attempt->number);
    if (order->kind_case == ORDER__KIND_LAUNCH) {
        launch(agent, job, message);
        return;
    }
    if (!job)
        return;
    struct error why;
    if (!features_check(message, THIS_AGENT, &why))
        refuse(job, order, &why);
    else if (order->kind_case == ORDER__KIND_FORGET)
        forget(job, message);
    else
        forward(job, message);
}

void agent_stop_jobs(struct agent *agent)
{
    Control control = CONTROL__INIT;
    control.stop = JOB_STATE__NODE_FAIL;
    VEC_EACH (job, &agent->jobs)
        tell_supervisor(*job, MESSAGE(ORDER, order, ORDER(CONTROL, control, &control)));
}

/* ---- From a supervisor ---- */

/* Its program is not the agent's own release, as when a package has been put back while the agent ran. */
static void take_refusal(struct agent_job *job, const Failure *failure)
{
    if (failure->code != ERR_NEWER_RELEASE_NEEDED)
        return;
    if (ready_of(job))
        report_order_refused(job, failure->hint);
    else if (!job->launch_refusal)
        job->launch_refusal = xstrdup(failure->hint);
}

void agent_job_receive(struct agent_job *job, const Message *message)
{
    switch (message->body_case) {
    case MESSAGE__BODY_REPORT:
        keep(job, message->report);
        forward_held_orders(job);
        break;
    case MESSAGE__BODY_STUCK:
        take_stuck(job, message->stuck);
        break;
    case MESSAGE__BODY_RUN_STATE:
        tell_controller(job->agent, message);
        break;
    case MESSAGE__BODY_WANT_PROBE:
        if (job->agent->io->want_probe)
            job->agent->io->want_probe(job->agent->io->context);
        break;
    case MESSAGE__BODY_FAILURE:
        take_refusal(job, message->failure);
        break;
    default:
        break;
    }
}

/* ---- When a supervisor has gone ---- */

static void report_lost(struct agent_job *job, const char *cause, const char *epilog_failure)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.state = JOB_STATE__NODE_FAIL;
    report.failure = (char *)cause;
    report.epilog_failure = (char *)epilog_failure;
    keep(job, &report);
}

/* For a job whose processes have just outlasted another SIGKILL. */
static void check_survivors(struct agent_job *job, const Report *ready)
{
    const struct agent_io *io = job->agent->io;
    if (!ready->aftercare || (job->stuck && job->stuck->whole_job))
        return;
    int64_t now_ms = io->steady_ms(io->context);
    if (!job->first_kill_ms)
        job->first_kill_ms = now_ms;
    if (now_ms - job->first_kill_ms < (int64_t)ready->aftercare->unkillable_timeout_s * 1000)
        return;
    SCOPED(buf, cause);
    if (!io->describe_survivors(io->context, ready, &cause))
        return;
    Stuck stuck = STUCK__INIT;
    stuck.cause = cause.data;
    stuck.step = STEP_BATCH;
    stuck.whole_job = true;
    take_stuck(job, &stuck);
}

/* For a job of which nothing is left. */
static void see_out(struct agent_job *job)
{
    const struct agent_io *io = job->agent->io;
    const Report *ready = ready_of(job);
    if (!streq(ready->boot_id, io->boot_id)) {
        report_lost(job, "its node was restarted", "");
    } else if (ready->aftercare && ready->aftercare->epilog) {
        job->stage = JOB_IN_EPILOG;
        io->start_epilog(io->context, &job->attempt, ready->aftercare);
    } else {
        report_lost(job, SUPERVISOR_KILLED, "");
    }
}

/* The job ends only when its processes have, since its GPUs then go to another. */
static void clear_up(struct agent_job *job)
{
    const struct agent_io *io = job->agent->io;
    const Report *ready = ready_of(job);
    assert(job->stage == JOB_CLEARING && ready && !job->supervisor);
    bool same_boot = streq(ready->boot_id, io->boot_id);
    if (same_boot && !io->clear_session(io->context, ready)) {
        check_survivors(job, ready);
        return;
    }
    forget_stuck(job);
    if (ready->aftercare && ready->aftercare->n_base_paths) {
        job->stage = JOB_TIDYING;
        io->start_tidying(io->context, &job->attempt, ready->aftercare);
    } else {
        see_out(job);
    }
}

void agent_end_tidying(struct agent *agent, const Attempt *attempt)
{
    struct agent_job *job = find_job(agent, attempt->job_id, attempt->number);
    if (job && job->stage == JOB_TIDYING)
        see_out(job);
}

void agent_end_epilog(struct agent *agent, const Attempt *attempt, const char *failure)
{
    struct agent_job *job = find_job(agent, attempt->job_id, attempt->number);
    if (job && job->stage == JOB_IN_EPILOG)
        report_lost(job, SUPERVISOR_KILLED, failure);
}

/* The journal has every report that was sent, in the same order, and perhaps more. */
static void keep_rest_of_journal(struct agent_job *job)
{
    const struct agent_io *io = job->agent->io;
    struct reports journal = {0};
    io->read_journal(io->context, &job->attempt, &journal);
    for (size_t i = job->reports.count; i < journal.count; i++)
        keep(job, journal.items[i]);
    drop_reports(&journal);
}

/* A supervisor writes READY before it starts anything, so a job without that can safely be launched again. */
void agent_job_lose_supervisor(struct agent_job *job)
{
    const struct agent_io *io = job->agent->io;
    job->supervisor = NULL;
    drop_held_orders(job);
    if (job->stage != JOB_ENDED)
        keep_rest_of_journal(job);
    if (job->stage == JOB_ENDED)
        return;
    if (ready_of(job)) {
        job->stage = JOB_CLEARING;
        clear_up(job);
    } else if (job->launch_refusal) {
        report_never_started(job, job->launch_refusal);
    } else {
        report_no_supervisor(job, io->start_failure ? io->start_failure(io->context) : 0);
    }
}

void agent_retry(struct agent *agent)
{
    for (size_t i = agent->jobs.count; i--;)
        if (agent->jobs.items[i]->stage == JOB_CLEARING)
            clear_up(agent->jobs.items[i]);
}

void agent_adopt(struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    if (find_job(agent, job_id, attempt))
        return;
    struct agent_job *job = add_job(agent, job_id, attempt);
    job->supervisor = agent->io->find_supervisor(agent->io->context, job);
    if (job->supervisor)
        tell_supervisor(job, EMPTY_MESSAGE(WELCOME, welcome));
    else
        agent_job_lose_supervisor(job);
}
