#include "daemon/controller/requests/step_create.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/launch_rules.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/step_ports.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/requests/step_draft.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_state.h"
#include "lib/steps/steps.h"
#include "lib/wire/channel.h"
#include "lib/wire/features.h"

static bool answer(const struct call *call, const struct job *job, Step *step)
{
    Allocation allocation;
    Site site;
    StepCreated created = STEP_CREATED__INIT;
    allocation_fill(call->controller, job, &allocation, &site);
    created.allocation = &allocation;
    created.step = step;
    call_answer(call, MESSAGE(STEP_CREATED, step_created, &created));
    return true;
}

static bool can_begin(const struct call *call, const StepCreate *create, struct job *job, Step *step)
{
    return step_draft_check_limits(call, job, step) &&
           step_ports_choose(call->controller, create, &job, &step, 1, call->err);
}

static void begin(struct controller *controller, const StepCreate *create, struct job *job, Step *step)
{
    step_draft_complete(controller, create, job, step_draft_next_id(create, job), step);
    step_start(controller, job, step);
}

static bool create_or_wait(const struct call *call, struct job *job)
{
    const StepCreate *create = call->message->step_create;
    SCOPED(arena, arena);
    struct step_request request = step_draft_describe(call, create, job, &arena);
    if (!request.unfit)
        return false;
    Step *step = record_new(&step__descriptor);
    enum step_verdict verdict = STEP_MUST_WAIT;
    if (job_is_ready(job))
        verdict = step_lay_out(job->record, job->spec->record, job->run->steps.items, job->run->steps.count, &request,
                               step, call->err);
    if (verdict == STEP_FITS && can_begin(call, create, job, step)) {
        begin(call->controller, create, job, step);
        return answer(call, job, step);
    }
    record_free(step);
    if (verdict != STEP_MUST_WAIT)
        return false;
    if (create->immediate && job_is_ready(job))
        return step_draft_refuse_busy(call->err);
    step_draft_wait(call, &call->message->step_create, 1, job);
    return true;
}

/* Its one node has no other to tell of the job's port, and no prolog to wait for. */
static bool is_about_to_be_ready(const struct controller *controller, const struct job *job)
{
    if (job_phase(job->record) != JOB_RUNNING || job->record->n_node_allocs != 1)
        return false;
    const struct live_node *node = node_of_job(controller, job, 0);
    return !job->record->preparing && !*controller->cluster->settings.hooks.prolog && node &&
           !launch_rules_need_preparing(controller->cluster, node_declared(controller, node)) &&
           node_has_feature(node, FEATURE_EARLY_STEP);
}

void step_create_ahead(const struct call *call, const StepCreate *create, struct job *job)
{
    SCOPED(arena, arena);
    if (!is_about_to_be_ready(call->controller, job) || job->record->next_step || job->run->steps.count)
        return;
    if (!step_draft_check_form(call, create) || !create->spec->token)
        return;
    struct step_request request = step_draft_describe(call, create, job, &arena);
    Step *step = record_new(&step__descriptor);
    if (request.unfit &&
        step_lay_out(job->record, job->spec->record, NULL, 0, &request, step, call->err) == STEP_FITS &&
        can_begin(call, create, job, step))
        begin(call->controller, create, job, step);
    else
        record_free(step);
}

bool validate_step_create(const struct call *call)
{
    return step_draft_check_form(call, call->message->step_create);
}

bool step_create_may_use(const struct call *call, uint32_t job_id)
{
    const struct job *job = job_find(call->controller, job_id);
    if (!job)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_owns(call, job))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only a job's owner can start a step in it");
    return true;
}

bool authorize_step_create(const struct call *call)
{
    return step_create_may_use(call, call->message->step_create->job_id);
}

bool handle_step_create(const struct call *call)
{
    const StepCreate *create = call->message->step_create;
    struct job *job = job_find(call->controller, create->job_id);
    if (!step_draft_check_job(job, call->err))
        return false;
    Step *made = step_draft_find_made(create, job);
    return made ? answer(call, job, made) : create_or_wait(call, job);
}
