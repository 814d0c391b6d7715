#include "daemon/controller/jobs/dependency_targets.h"

#include "daemon/controller/tables/jobs.h"

const Job *target_at(const struct targets *targets, size_t index)
{
    return targets->live ? targets->live[index].record : targets->past->records.items[index];
}

enum targets_state targets_find(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets,
                                struct error *err)
{
    *targets = (struct targets){.live = job_find(controller, id)};
    if (!targets->live) {
        targets->past = past_job_find(controller, id, PAST_RECORDS);
        if (!targets->past)
            return TARGETS_BEING_READ;
        if (targets->past->failure) {
            *err = *targets->past->failure;
            return TARGETS_UNREADABLE;
        }
    }
    targets->count = targets->live ? targets->live->submission->count : targets->past->records.count;
    if (targets->count && !(whole_array && target_at(targets, 0)->array_id == id))
        targets->count = 1;
    return TARGETS_FOUND;
}

const Job *targets_find_task(const struct targets *targets, uint32_t task)
{
    for (size_t low = 0, high = targets->count; low < high;) {
        size_t middle = (low + high) / 2;
        const Job *record = target_at(targets, middle);
        if (record->array_id && record->array_task == task)
            return record;
        if (record->array_task < task)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const Job *targets_find_twin(const Job *waiter, const Condition *condition, const struct targets *targets)
{
    if (condition->kind != CONDITION__KIND__aftercorr || !waiter->array_id)
        return NULL;
    return targets_find_task(targets, waiter->array_task);
}
