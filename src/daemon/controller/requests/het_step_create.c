#include "daemon/controller/requests/het_step_create.h"

#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/step_ports.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/requests/step_create.h"
#include "daemon/controller/requests/step_draft.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/request.h"
#include "lib/steps/components.h"
#include "lib/wire/channel.h"

struct parts {
    const struct call *call;
    StepCreate *const *creates;
    size_t count;
    bool in_one_job;
    struct job *jobs[MAX_COMPONENTS];
    Step *steps[MAX_COMPONENTS]; /* on the heap, until they have been started */
    const struct job *blocked;   /* whose news they must wait for */
    struct arena arena;
};

static void parts_done(struct parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        record_free(parts->steps[i]);
    arena_done(&parts->arena);
}

bool validate_het_step_create(const struct call *call)
{
    const HetStepCreate *request = call->message->het_step_create;
    if (!request->n_parts || request->n_parts > MAX_COMPONENTS)
        return FAIL(call->err, "A step can have 1 to %d components", MAX_COMPONENTS);
    for (size_t i = 0; i < request->n_parts; i++) {
        const StepCreate *part = request->parts[i];
        if (!step_draft_check_form(call, part))
            return false;
        if (i && (part->job_id != request->parts[0]->job_id || part->het_group <= request->parts[i - 1]->het_group))
            return FAIL(call->err, "A step's components must be in one job, and in order");
    }
    return true;
}

/* A heterogeneous job has one owner. */
bool authorize_het_step_create(const struct call *call)
{
    return step_create_may_use(call, call->message->het_step_create->parts[0]->job_id);
}

static bool find_jobs(struct parts *parts, struct error *err)
{
    struct job *named = job_find(parts->call->controller, parts->creates[0]->job_id);
    uint32_t last_group = parts->creates[parts->count - 1]->het_group;
    parts->in_one_job = !named->record->het_id;
    if (parts->in_one_job && parts->count == 1)
        return FAIL_HINTED(err, "--het-group expected to be used within an HetJob allocation",
                           "job %u is not heterogeneous", named->record->id);
    if (!parts->in_one_job && last_group >= named->record->het_size)
        return FAIL(err, "Requested het-group offset exceeds highest hetjob index (%u > %u)", last_group,
                    named->record->het_size - 1);
    for (size_t i = 0; i < parts->count; i++) {
        struct job *job = parts->in_one_job ? named : job_leader(named) + parts->creates[i]->het_group;
        if (!step_draft_check_job(job, err))
            return false;
        if (!job_is_ready(job))
            parts->blocked = job;
        parts->jobs[i] = job;
    }
    return true;
}

static size_t count_steps(const struct parts *parts)
{
    return parts->in_one_job ? 1 : parts->count;
}

static bool answer(struct parts *parts, Step *const *steps)
{
    HetStepCreated created = HET_STEP_CREATED__INIT;
    created.n_steps = count_steps(parts);
    created.steps = ARENA_NEW(&parts->arena, StepCreated *, created.n_steps);
    for (size_t i = 0; i < created.n_steps; i++) {
        StepCreated *one = created.steps[i] = ARENA_NEW(&parts->arena, StepCreated, 1);
        step_created__init(one);
        one->allocation = ARENA_NEW(&parts->arena, Allocation, 1);
        one->step = steps[i];
        allocation_fill(parts->call->controller, parts->jobs[i], one->allocation, ARENA_NEW(&parts->arena, Site, 1));
    }
    call_answer(parts->call, MESSAGE(HET_STEP_CREATED, het_step_created, &created));
    return true;
}

/* How many of its steps an earlier copy of the request has made, and still has. */
static size_t find_made(const struct parts *parts, Step **made)
{
    size_t count = 0;
    for (size_t i = 0; i < count_steps(parts); i++) {
        made[i] = step_draft_find_made(parts->creates[i], parts->jobs[i]);
        count += made[i] != NULL;
    }
    return count;
}

/* A part that can never fit is found even after one that must wait. */
static enum step_verdict lay_out_in_components(struct parts *parts, const struct step_request *requests)
{
    for (size_t i = 0; i < parts->count; i++) {
        const struct job *job = parts->jobs[i];
        parts->steps[i] = record_new(&step__descriptor);
        enum step_verdict verdict =
            step_lay_out(job->record, job->spec->record, job->run->steps.items, job->run->steps.count, &requests[i],
                         parts->steps[i], parts->call->err);
        if (verdict == STEP_MUST_WAIT)
            parts->blocked = job;
        if (verdict == STEP_NEVER_FITS) {
            struct error *err = parts->call->err;
            error_hint(err, "%s",
                       arena_printf(&parts->arena, "in component %u, %s", parts->creates[i]->het_group, err->hint));
            return verdict;
        }
    }
    return parts->blocked ? STEP_MUST_WAIT : STEP_FITS;
}

static enum step_verdict lay_out(struct parts *parts)
{
    struct step_request *requests = ARENA_NEW(&parts->arena, struct step_request, parts->count);
    for (size_t i = 0; i < parts->count; i++) {
        requests[i] = step_draft_describe(parts->call, parts->creates[i], parts->jobs[i], &parts->arena);
        if (!requests[i].unfit)
            return STEP_NEVER_FITS;
    }
    if (!parts->in_one_job)
        return lay_out_in_components(parts, requests);
    const struct job *job = parts->blocked = parts->jobs[0];
    return step_lay_out_apart(job->record, job->spec->record, job->run->steps.items, job->run->steps.count, requests,
                              parts->count, parts->steps, parts->call->err);
}

static bool check_limits(const struct parts *parts)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < parts->count; i++) {
        if (!step_draft_check_limits(parts->call, parts->jobs[i], parts->steps[i]))
            return false;
        tasks += parts->steps[i]->tasks;
    }
    return tasks <= MAX_TASKS ||
           FAIL_HINTED(parts->call->err, "Task count specification invalid", "a step can have %d tasks", MAX_TASKS);
}

/* The parts share their ports, so it is enough for one to ask. */
static bool choose_ports(const struct parts *parts)
{
    const StepCreate *asker = parts->creates[0];
    for (size_t i = 1; i < parts->count; i++)
        if (parts->creates[i]->ports_case && parts->creates[i]->port_count >= asker->port_count)
            asker = parts->creates[i];
    return step_ports_choose(parts->call->controller, asker, parts->jobs, parts->steps, parts->count, parts->call->err);
}

static bool begin(struct parts *parts)
{
    struct controller *controller = parts->call->controller;
    Step *started[MAX_COMPONENTS];
    StepCreate numbered = *parts->creates[0];
    if (parts->count > 1)
        numbered.interactive = false;
    uint32_t id = step_draft_next_id(&numbered, parts->jobs[0]);
    for (size_t i = 0; i < parts->count; i++) {
        step_draft_complete(controller, parts->creates[i], parts->jobs[i], id, parts->steps[i]);
        started[i] = parts->steps[i];
        parts->steps[i] = NULL;
    }
    if (parts->in_one_job)
        started[0] = step_join(started, parts->count);
    for (size_t i = 0; i < count_steps(parts); i++)
        step_start(controller, parts->jobs[i], started[i]);
    return answer(parts, started);
}

bool handle_het_step_create(const struct call *call)
{
    const HetStepCreate *request = call->message->het_step_create;
    Step *made[MAX_COMPONENTS];
    SCOPED(parts, parts);
    parts = (struct parts){.call = call, .creates = request->parts, .count = request->n_parts};
    if (!find_jobs(&parts, call->err))
        return false;
    size_t made_count = find_made(&parts, made);
    if (made_count)
        return made_count == count_steps(&parts) ? answer(&parts, made) : FAIL_CODE(call->err, ERR_ALREADY_DONE);

    bool are_ready = !parts.blocked;
    enum step_verdict verdict = are_ready ? lay_out(&parts) : STEP_MUST_WAIT;
    if (verdict != STEP_MUST_WAIT)
        return verdict == STEP_FITS && check_limits(&parts) && choose_ports(&parts) && begin(&parts);
    if (are_ready && request->parts[parts.count - 1]->immediate)
        return step_draft_refuse_busy(call->err);
    step_draft_wait(call, parts.creates, parts.count, parts.blocked);
    return true;
}
