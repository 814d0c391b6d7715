#include "daemon/agent/agent.h"

#include <errno.h>

#include "lib/base/text.h"

#define SUPERVISOR_KILLED "its supervisor was killed"

struct agent {
    const struct agent_io *io;
    VEC(struct tenant *) tenants;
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

static void tenant_free(struct tenant *tenant)
{
    const struct agent_io *io = tenant->agent->io;
    if (tenant->supervisor)
        io->hang_up(io->context, tenant->supervisor);
    VEC_DROP(&tenant->agent->tenants, tenant);
    drop_reports(&tenant->reports);
    record_free(tenant->stuck);
    free(tenant);
}

void agent_free(struct agent *agent)
{
    for (size_t i = agent->tenants.count; i--;)
        tenant_free(agent->tenants.items[i]);
    VEC_FREE(&agent->tenants);
    free(agent);
}

static struct tenant *tenant_new(struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    struct tenant *tenant = xcalloc(1, sizeof(*tenant));
    *tenant = (struct tenant){.agent = agent, .job_id = job_id, .attempt = attempt};
    VEC_PUSH(&agent->tenants, tenant);
    return tenant;
}

static struct tenant *tenant_find(const struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    VEC_EACH (tenant, &agent->tenants)
        if ((*tenant)->job_id == job_id && (*tenant)->attempt == attempt)
            return *tenant;
    return NULL;
}

/* The agent says which job a report is about, so a supervisor can speak only for its own. */
static void pass_on(const struct tenant *tenant, Report report)
{
    Attempt attempt = attempt_of(tenant->job_id, tenant->attempt);
    report.attempt = &attempt;
    report.aftercare = NULL;
    tenant->agent->io->tell_controller(tenant->agent->io->context, MESSAGE(REPORT, report, &report));
}

static void keep(struct tenant *tenant, const Report *report)
{
    tenant->ended |= report->kind == REPORT__KIND__JOB_ENDED;
    VEC_PUSH(&tenant->reports, record_clone(report));
    pass_on(tenant, *report);
}

/* NULL if its supervisor is of a release that gave none. */
static const Aftercare *aftercare_of(const struct tenant *tenant)
{
    return tenant->reports.count ? tenant->reports.items[0]->aftercare : NULL;
}

static void pass_on_stuck(const struct tenant *tenant)
{
    if (tenant->stuck && !tenant->ended)
        tenant->agent->io->tell_controller(tenant->agent->io->context, MESSAGE(STUCK, stuck, tenant->stuck));
}

static void forget_stuck(struct tenant *tenant)
{
    record_free(tenant->stuck);
    tenant->stuck = NULL;
}

void tenant_stuck(struct tenant *tenant, const Stuck *stuck)
{
    const struct agent_io *io = tenant->agent->io;
    forget_stuck(tenant);
    if (!*stuck->cause)
        return;
    tenant->stuck = record_clone(stuck);
    tenant->stuck->job_id = tenant->job_id;
    tenant->stuck->attempt = tenant->attempt;
    pass_on_stuck(tenant);
    if (!stuck->repeated && aftercare_of(tenant))
        io->raise_alarm(io->context, tenant->stuck, aftercare_of(tenant));
}

void tenant_receive(struct tenant *tenant, const Message *message)
{
    if (message->body_case == MESSAGE__BODY_REPORT)
        keep(tenant, message->report);
    else if (message->body_case == MESSAGE__BODY_STUCK)
        tenant_stuck(tenant, message->stuck);
    else if (message->body_case == MESSAGE__BODY_RUN_STATE)
        tenant->agent->io->tell_controller(tenant->agent->io->context, message);
}

/* `cause` is an errno, or 0 if the node is not known to be at fault. */
static void report_never_started(struct tenant *tenant, int cause)
{
    const struct agent_io *io = tenant->agent->io;
    struct error fault = {0};
    if (cause)
        error_set(&fault, "cannot start a supervisor: %s", strerror(cause));
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__NEVER_STARTED;
    report.launch_case = REPORT__LAUNCH_SERIAL;
    report.serial = tenant->serial;
    report.node_fault = fault.text;
    io->remove_files(io->context, tenant);
    pass_on(tenant, report);
    tenant_free(tenant);
}

static void report_lost(struct tenant *tenant, const char *cause, const char *epilog_failure)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.state = JOB_STATE__NODE_FAIL;
    report.failure = (char *)cause;
    report.epilog_failure = (char *)epilog_failure;
    keep(tenant, &report);
}

/* A supervisor's first report is READY, which it writes to its journal before it starts anything. */
static void clear_up(struct tenant *tenant)
{
    const struct agent_io *io = tenant->agent->io;
    if (!tenant->reports.count) {
        report_never_started(tenant, io->start_failure ? io->start_failure(io->context) : 0);
        return;
    }
    const Report *ready = tenant->reports.items[0];
    const Aftercare *aftercare = ready->aftercare;
    bool same_boot = streq(ready->boot_id, io->boot_id);
    if (same_boot && !io->clear_session(io->context, ready)) {
        if (aftercare && !(tenant->stuck && tenant->stuck->whole_job))
            io->check_survivors(io->context, tenant, ready);
        return;
    }
    forget_stuck(tenant);
    tenant->in_epilog = same_boot && aftercare && aftercare->epilog;
    if (tenant->in_epilog)
        io->start_epilog(io->context, tenant, aftercare);
    else
        report_lost(tenant, same_boot ? SUPERVISOR_KILLED : "its node was restarted", "");
}

void agent_end_epilog(struct agent *agent, const Attempt *attempt, const char *failure)
{
    struct tenant *tenant = tenant_find(agent, attempt->job_id, attempt->number);
    if (!tenant || !tenant->in_epilog)
        return;
    tenant->in_epilog = false;
    report_lost(tenant, SUPERVISOR_KILLED, failure);
}

void tenant_lost(struct tenant *tenant)
{
    const struct agent_io *io = tenant->agent->io;
    struct reports journal = {0};
    tenant->supervisor = NULL;
    if (tenant->ended)
        return;
    io->read_journal(io->context, tenant, &journal);
    for (size_t i = tenant->reports.count; i < journal.count; i++)
        keep(tenant, journal.items[i]);
    drop_reports(&journal);
    if (!tenant->ended)
        clear_up(tenant);
}

void agent_retry(struct agent *agent)
{
    for (size_t i = agent->tenants.count; i--;) {
        struct tenant *tenant = agent->tenants.items[i];
        if (!tenant->supervisor && !tenant->ended && !tenant->in_epilog)
            clear_up(tenant);
    }
}

void agent_adopt(struct agent *agent, uint32_t job_id, uint32_t attempt)
{
    const struct agent_io *io = agent->io;
    if (tenant_find(agent, job_id, attempt))
        return;
    struct tenant *tenant = tenant_new(agent, job_id, attempt);
    tenant->supervisor = io->find_supervisor(io->context, tenant);
    if (tenant->supervisor)
        io->tell_supervisor(io->context, tenant->supervisor, EMPTY_MESSAGE(WELCOME, welcome));
    else
        tenant_lost(tenant);
}

void agent_enrol(struct agent *agent, int64_t steady_us)
{
    SCOPED(arena, arena);
    Register enrol = REGISTER__INIT;
    enrol.node = (char *)agent->io->node;
    enrol.boot_id = (char *)agent->io->boot_id;
    enrol.origin = (char *)text_or(agent->io->origin, "");
    enrol.sent_us = steady_us;
    agent->last_serial = 0;
    enrol.attempts = ARENA_NEW(&arena, Attempt *, agent->tenants.count);
    VEC_EACH (tenant, &agent->tenants) {
        Attempt attempt = attempt_of((*tenant)->job_id, (*tenant)->attempt);
        (*tenant)->serial = 0;
        enrol.kept_reports += (uint32_t)(*tenant)->reports.count;
        enrol.attempts[enrol.n_attempts++] = arena_copy(&arena, &attempt, sizeof(attempt));
    }
    agent->io->tell_controller(agent->io->context, MESSAGE(ENROL, enrol, &enrol));
    VEC_EACH (tenant, &agent->tenants) {
        VEC_EACH (report, &(*tenant)->reports)
            pass_on(*tenant, **report);
        pass_on_stuck(*tenant);
    }
}

void agent_stop_jobs(struct agent *agent)
{
    Control control = CONTROL__INIT;
    control.stop = JOB_STATE__NODE_FAIL;
    VEC_EACH (tenant, &agent->tenants)
        if ((*tenant)->supervisor)
            agent->io->tell_supervisor(agent->io->context, (*tenant)->supervisor,
                                       MESSAGE(ORDER, order, ORDER(CONTROL, control, &control)));
}

static void launch(struct agent *agent, struct tenant *tenant, const Message *message)
{
    const Order *order = message->order;
    uint64_t serial = order->launch->serial;
    if (serial && serial <= agent->last_serial)
        return;
    agent->last_serial = serial;
    bool is_new = !tenant;
    tenant = is_new ? tenant_new(agent, order->attempt->job_id, order->attempt->number) : tenant;
    tenant->serial = serial;
    if (!is_new)
        return;
    errno = 0;
    tenant->supervisor = agent->io->start_supervisor(agent->io->context, tenant, message);
    if (!tenant->supervisor)
        report_never_started(tenant, errno);
}

void agent_obey(struct agent *agent, const Message *message)
{
    const struct agent_io *io = agent->io;
    if (message->body_case != MESSAGE__BODY_ORDER || !message->order->attempt)
        return;
    const Order *order = message->order;
    struct tenant *tenant = tenant_find(agent, order->attempt->job_id, order->attempt->number);
    if (order->kind_case == ORDER__KIND_LAUNCH) {
        launch(agent, tenant, message);
        return;
    }
    if (tenant && tenant->supervisor)
        io->tell_supervisor(io->context, tenant->supervisor, message);
    if (tenant && order->kind_case == ORDER__KIND_FORGET) {
        io->remove_files(io->context, tenant);
        tenant_free(tenant);
    }
}
