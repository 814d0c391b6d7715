#include "daemon/controller/requests/het_actions.h"

#include <signal.h>

#include "daemon/controller/jobs/het_fate.h"
#include "daemon/controller/jobs/steps.h"

static bool is_requeue(const ChangeJobs *request)
{
    return request->action == CHANGE_JOBS__ACTION__REQUEUE || request->action == CHANGE_JOBS__ACTION__REQUEUE_HOLD;
}

static bool is_for_whole(const ChangeJobs *request)
{
    return is_requeue(request) || request->action == CHANGE_JOBS__ACTION__SUSPEND ||
           request->action == CHANGE_JOBS__ACTION__RESUME;
}

static bool is_cancel(const ChangeJobs *request)
{
    return request->action == CHANGE_JOBS__ACTION__CANCEL ||
           (request->action == CHANGE_JOBS__ACTION__SIGNAL && request->signal == SIGKILL);
}

static bool is_hold_or_release(const ChangeJobs *request)
{
    return request->action == CHANGE_JOBS__ACTION__HOLD || request->action == CHANGE_JOBS__ACTION__USER_HOLD ||
           request->action == CHANGE_JOBS__ACTION__RELEASE;
}

JobRef het_widen_ref(const struct call *call, const JobRef *ref)
{
    const ChangeJobs *request = call->message->change_jobs;
    JobRef widened = *ref;
    bool may_widen = !ref->component_case && (is_cancel(request) || is_hold_or_release(request));
    widened.whole_het = may_widen && call->controller->cluster->settings.whole_hetjob ? CHOICE__YES : CHOICE__DEFAULT;
    return widened;
}

static bool names_one(const struct job *job, const JobRef *ref)
{
    return ref && (ref->component_case || (ref->id != job->record->het_id && ref->whole_het != CHOICE__YES));
}

static bool has_step(const struct job *job, uint32_t step)
{
    return step == STEP_BATCH ? !job_is_follower(job->record) : job->run && step_find(job, step);
}

bool het_passes_over(const struct call *call, const struct job *job, const JobRef *ref)
{
    if (!job->record->het_id || names_one(job, ref))
        return false;
    if (is_for_whole(call->message->change_jobs))
        return job_is_follower(job->record);
    if (!ref || !ref->part_case || has_step(job, ref->step))
        return false;
    /* A step that no component has is told of once. */
    EACH_OF_HET (component, job)
        if (has_step(component, ref->step))
            return true;
    return job_is_follower(job->record);
}

bool het_allows_action(const struct call *call, const struct job *job, const JobRef *ref, struct error *err)
{
    const ChangeJobs *request = call->message->change_jobs;
    const Job *record = job->record;
    if (!record->het_id)
        return true;
    bool is_part_of_waiting = is_cancel(request) && job_is_follower(record) && het_is_waiting(job);
    if (!is_part_of_waiting && !(is_for_whole(request) && names_one(job, ref)))
        return true;
    if (!is_requeue(request))
        error_set(err, "Operation not permitted on individual component of heterogeneous job");
    else
        error_set(err, ref->component_case ? "Invalid job id specified" : "Job not heterogeneous job leader");
    error_hint(err, "name the whole job, as %u", record->het_id);
    return false;
}
