#include "daemon/controller/jobs/dependencies.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/jobs/dependency_targets.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"

/* The check of one condition. */
struct checking {
    struct controller *controller;
    struct watch *watch;
    struct dependent dependent;
    Condition *condition;
    int64_t *wake;
};

enum finding { MET, UNMET, FAILED };

static enum finding wait_for(const struct checking *checking, uint32_t id)
{
    dependents_add(checking->controller, id, checking->dependent);
    return UNMET;
}

static enum finding check_at_next_review(const struct checking *checking)
{
    VEC_PUSH(&checking->watch->due, checking->dependent.condition);
    return UNMET;
}

static enum finding check_after(const struct checking *checking, const struct targets *targets)
{
    Condition *condition = checking->condition;
    struct watch *watch = checking->watch;
    int64_t latest = 0;
    for (size_t i = targets->count; i--;) {
        const Job *target = target_at(targets, i);
        if (target->state == JOB_STATE__PENDING)
            return wait_for(checking, target->id);
        latest = MAX(latest, target->start_time ? target->start_time : target->end_time);
    }
    int64_t due = targets->count ? latest + (int64_t)condition->delay_min * 60 : condition->due;
    if (due <= now_s(checking->controller))
        return MET;
    if (due != condition->due)
        VEC_PUSH(&watch->unstored, condition->job_id);
    condition->due = due;
    VEC_PUSH(&watch->delayed, checking->dependent.condition);
    watch->delayed_until = MIN(watch->delayed_until, due);
    return UNMET;
}

static enum finding judge_ends(const Condition *condition, bool all_ok)
{
    if (condition->kind == CONDITION__KIND__afterany)
        return MET;
    if (condition->kind == CONDITION__KIND__afternotok)
        return all_ok ? FAILED : MET;
    return all_ok ? MET : FAILED;
}

static enum finding check_ends(const struct checking *checking, const struct targets *targets)
{
    const Condition *condition = checking->condition;
    const Job *twin = targets_find_twin(checking->watch->job->record, condition, targets);
    if (!twin && targets->live && targets->count > 1) {
        const struct submission *array = targets->live->submission;
        if (!array->unfinished)
            return judge_ends(condition, array->completed == array->count);
        dependents_add_to_array(checking->controller, array, checking->dependent);
        return UNMET;
    }
    if (!twin && targets->count > 1)
        return judge_ends(condition, targets->past->have_all_completed);
    const Job *target = twin ? twin : target_at(targets, 0);
    if (targets->live && target->het_id == target->id && targets->live->submission->unfinished) {
        dependents_add_to_array(checking->controller, targets->live->submission, checking->dependent);
        return UNMET;
    }
    if (!job_is_over(target))
        return wait_for(checking, target->id);
    return judge_ends(condition, target->state == JOB_STATE__COMPLETED);
}

static enum finding check(const struct checking *checking)
{
    struct controller *controller = checking->controller;
    struct job *job = checking->watch->job;
    const Condition *condition = checking->condition;
    if (condition->kind == CONDITION__KIND__singleton) /* for which the first component speaks */
        return job_is_follower(job->record) || namesakes_is_first(controller, job) ? MET
                                                                                   : check_at_next_review(checking);
    struct targets targets;
    struct error err;
    enum targets_state state = targets_find(controller, condition->job_id, condition->whole_array, &targets, &err);
    if (state == TARGETS_BEING_READ) {
        past_jobs_review_after(controller, job);
        return check_at_next_review(checking);
    }
    if (state == TARGETS_UNREADABLE) {
        log_refusal("job %u waits to have its dependency checked: %s", job->record->id, err.text);
        *checking->wake = MIN(*checking->wake, now_s(controller) + STORE_RETRY_S);
        return check_at_next_review(checking);
    }
    if (condition->kind == CONDITION__KIND__after)
        return check_after(checking, &targets);
    if (!targets.count) /* it has been purged, so it has ended, but nobody knows how */
        return condition->kind == CONDITION__KIND__afterany ? MET : FAILED;
    return check_ends(checking, &targets);
}

/* Takes the numbers out of the watch, in order. Conditions are first checked a few in each review, and news of them is
 * left for the last of those. */
static void take_due(struct controller *controller, struct watch *watch, struct numbers *due)
{
    while (watch->unseen < watch->unseen_end && hold_is_few(controller, due->count + 1))
        VEC_PUSH(due, watch->unseen++);
    if (watch->unseen < watch->unseen_end) {
        job_review_soon(controller, watch->job);
        return;
    }
    VEC_EACH (number, &watch->due)
        VEC_PUSH(due, *number);
    numbers_done(&watch->due);
    if (watch->delayed_until <= now_s(controller)) {
        VEC_EACH (number, &watch->delayed)
            VEC_PUSH(due, *number);
        watch->delayed.count = 0;
        watch->delayed_until = NEVER;
    }
    numbers_sort_unique(due);
}

/* The indexes are in order. */
static void drop_conditions(struct watch *watch, const struct numbers *indexes)
{
    Job *record = watch->job->record;
    for (size_t i = 0; i < indexes->count; i++) {
        size_t at = indexes->items[i], end = i + 1 < indexes->count ? indexes->items[i + 1] : record->n_conditions;
        record_free(record->conditions[at]);
        memmove(&record->conditions[at - i], &record->conditions[at + 1], (end - at - 1) * sizeof(Condition *));
        memmove(&watch->numbers.items[at - i], &watch->numbers.items[at + 1], (end - at - 1) * sizeof(uint32_t));
    }
    record->n_conditions -= indexes->count;
    watch->numbers.count -= indexes->count;
}

/* Appends the indexes of those that are met. */
static void check_due(struct controller *controller, struct watch *watch, int64_t *wake, struct numbers *met)
{
    SCOPED(numbers, due);
    const Job *record = watch->job->record;
    take_due(controller, watch, &due);
    VEC_EACH (number, &due) {
        size_t at = numbers_count_below(&watch->numbers, *number);
        if (at == record->n_conditions || watch->numbers.items[at] != *number || record->conditions[at]->failed)
            continue;
        Condition *condition = record->conditions[at];
        enum finding finding = check(&(struct checking){controller, watch, {record->id, *number}, condition, wake});
        if (finding == UNMET)
            continue;
        VEC_PUSH(&watch->unstored, condition->job_id);
        condition->failed = finding == FAILED;
        watch->failed += condition->failed;
        if (finding == MET)
            VEC_PUSH(met, (uint32_t)at);
        if (!job_find(controller, condition->job_id)) /* a singleton, or a job that is only in the store */
            job_touch(controller, watch->job);
    }
}

Reason conditions_check(struct controller *controller, struct job *job, int64_t *wake)
{
    SCOPED(numbers, met);
    Job *record = job->record;
    if (!record->n_conditions)
        return REASON__None;
    struct watch *watch = watch_open(controller, job);
    check_due(controller, watch, wake, &met);
    drop_conditions(watch, &met);
    if (record->any_condition && met.count)
        conditions_drop(record);
    if (record->n_conditions)
        *wake = MIN(*wake, watch->delayed_until);
    bool is_hopeless = record->any_condition ? watch->failed == record->n_conditions : watch->failed > 0;
    watch_close(controller, watch);
    if (!record->n_conditions)
        return REASON__None;
    return is_hopeless ? REASON__DependencyNeverSatisfied : REASON__Dependency;
}
