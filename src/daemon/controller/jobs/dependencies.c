#include "daemon/controller/jobs/dependencies.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/dependency_targets.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"

enum finding { MET, UNMET, FAILED };

static enum finding wait_for(struct controller *controller, const struct job *job, uint32_t id)
{
    dependents_add(controller, id, job);
    return UNMET;
}

bool singleton_waits_for(const struct job *job, const struct job *other)
{
    const JobSpec *spec = job->spec->record;
    bool is_ahead = other->run || (other->record->id < job->record->id && !job_is_over(other->record));
    return is_ahead && other->spec->record->uid == spec->uid && streq(other->spec->record->name, spec->name);
}

struct singleton_search {
    const struct job *job;
    uint32_t awaited;
};

static bool has_namesake(const struct submission *submission, void *context)
{
    struct singleton_search *search = context;
    if (!submission->unfinished)
        return false;
    for (uint32_t i = submission->count; i--;) {
        if (singleton_waits_for(search->job, &submission->jobs[i])) {
            search->awaited = submission->jobs[i].record->id;
            return true;
        }
    }
    return false;
}

static enum finding check_singleton(struct controller *controller, const struct job *job)
{
    struct singleton_search search = {.job = job};
    if (!submission_find_newest(controller, has_namesake, &search))
        return MET;
    return wait_for(controller, job, search.awaited);
}

static enum finding check_delay(struct controller *controller, const Condition *condition, int64_t *wake)
{
    if (condition->due <= now_s(controller))
        return MET;
    *wake = MIN(*wake, condition->due);
    return UNMET;
}

static enum finding check_after(struct controller *controller, struct job *job, Condition *condition,
                                const struct targets *targets, int64_t *wake)
{
    int64_t latest = 0;
    for (size_t i = targets->count; i--;) {
        const Job *target = target_at(targets, i);
        if (target->state == JOB_STATE__PENDING)
            return wait_for(controller, job, target->id);
        latest = MAX(latest, target->start_time ? target->start_time : target->end_time);
    }
    int64_t due = targets->count ? latest + (int64_t)condition->delay_min * 60 : condition->due;
    if (due != condition->due)
        job_touch(controller, job);
    condition->due = due;
    return check_delay(controller, condition, wake);
}

static enum finding check(struct controller *controller, struct job *job, Condition *condition, int64_t *wake)
{
    if (condition->kind == CONDITION__KIND__singleton)
        return check_singleton(controller, job);
    SCOPED(targets, targets);
    struct error err;
    if (!targets_find(controller, condition->job_id, condition->whole_array, &targets, &err)) {
        log_refusal("job %u waits to have its dependency checked: %s", job->record->id, err.text);
        *wake = MIN(*wake, now_s(controller) + STORE_RETRY_S);
        return UNMET;
    }
    if (condition->kind == CONDITION__KIND__after)
        return check_after(controller, job, condition, &targets, wake);
    if (!targets.count) /* it has been purged, so it has ended, but nobody knows how */
        return condition->kind == CONDITION__KIND__afterany ? MET : FAILED;

    const Job *twin = targets_find_twin(job->record, condition, &targets);
    bool all_ok = true;
    /* From the last, which is likely to end last, so that an array wakes this job only a few times. */
    for (size_t i = twin ? 1 : targets.count; i--;) {
        const Job *target = twin ? twin : target_at(&targets, i);
        if (!job_is_over(target))
            return wait_for(controller, job, target->id);
        all_ok &= target->state == JOB_STATE__COMPLETED;
    }
    if (condition->kind == CONDITION__KIND__afterany)
        return MET;
    if (condition->kind == CONDITION__KIND__afternotok)
        return all_ok ? FAILED : MET;
    return all_ok ? MET : FAILED;
}

Reason conditions_check(struct controller *controller, struct job *job, int64_t *wake)
{
    Job *record = job->record;
    size_t count = record->n_conditions, failed = 0;
    record->n_conditions = 0;
    for (size_t i = 0; i < count; i++) {
        Condition *condition = record->conditions[i];
        enum finding finding = condition->failed ? FAILED : check(controller, job, condition, wake);
        if (finding == MET) {
            record_free(condition);
            job_touch(controller, job);
            continue;
        }
        if (finding == FAILED && !condition->failed) {
            condition->failed = true;
            job_touch(controller, job);
        }
        failed += condition->failed;
        record->conditions[record->n_conditions++] = condition;
    }
    if (record->any_condition && record->n_conditions < count)
        conditions_drop(record);
    if (!record->n_conditions)
        return REASON__None;
    bool is_hopeless = record->any_condition ? failed == record->n_conditions : failed > 0;
    return is_hopeless ? REASON__DependencyNeverSatisfied : REASON__Dependency;
}
