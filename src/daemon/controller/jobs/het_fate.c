#include "daemon/controller/jobs/het_fate.h"

#include "lib/sched/books/alloc.h"

static bool waits(const struct job *component)
{
    enum job_phase phase = job_phase(component->record);
    return phase == JOB_PENDING || phase == JOB_REQUEUEING;
}

bool het_is_waiting(const struct job *job)
{
    EACH_OF_HET (component, job)
        if (waits(component))
            return true;
    return false;
}

static bool ends_all(const struct job *job)
{
    const Job *record = job->record;
    return !job_is_follower(record) || record->state == JOB_STATE__NODE_FAIL ||
           record->reason == REASON__JobLaunchFailure || het_is_waiting(job);
}

bool het_fate_of(const struct job *job, enum job_event event, struct het_fate *fate)
{
    const Job *record = job->record;
    if (!record->het_id || (event != JOB_REQUEUE && (event != JOB_END || !ends_all(job))))
        return false;
    bool has_outcome = record->state != JOB_STATE__PENDING; /* or it had finished, and has a new record */
    *fate = (struct het_fate){
        .cause = job,
        .event = event,
        .outcome = has_outcome ? record->state : JOB_STATE__REQUEUED,
        .reason = has_outcome ? record->reason : REASON__None,
    };
    return true;
}

/* A component that has been preempted has its own grace time, unless the script has gone. */
static bool keeps_its_grace(const struct het_fate *fate, const struct job *other)
{
    return fate->outcome == JOB_STATE__PREEMPTED && job_is_follower(fate->cause->record) &&
           job_is_active(other->record) && other->sched.alloc->is_preempted;
}

static void copy_cause(const Job *cause, Job *record)
{
    record->status = cause->status;
    record->launch_failed = cause->launch_failed;
    record->preempted_by = cause->preempted_by;
    record->preempt_time = cause->preempt_time;
    record_set_text(&record->failure, cause->failure);
    record_set_text(&record->failed_node, cause->failed_node);
}

bool het_fate_befalls(const struct het_fate *fate, struct job *other, JobState *outcome)
{
    Job *record = other->record;
    const Job *cause = fate->cause->record;
    if (other == fate->cause || job_phase_after(job_phase(record), fate->event) == JOB_NO_PHASE)
        return false;
    if ((fate->event == JOB_REQUEUE && waits(other)) || keeps_its_grace(fate, other))
        return false;
    if (job_is_active(record)) {
        copy_cause(cause, record);
        *outcome = fate->outcome;
    } else if (fate->event == JOB_END) {
        bool is_too_late = fate->outcome == JOB_STATE__DEADLINE;
        bool keeps_own = job_has_processes(record) && fate->outcome != JOB_STATE__CANCELLED;
        *outcome = keeps_own ? NO_OUTCOME : is_too_late ? JOB_STATE__DEADLINE : JOB_STATE__CANCELLED;
    } else {
        *outcome = NO_OUTCOME;
    }
    if (*outcome == JOB_STATE__CANCELLED) {
        record->canceller_case = cause->canceller_case;
        record->cancelled_by = cause->cancelled_by;
    }
    return true;
}
