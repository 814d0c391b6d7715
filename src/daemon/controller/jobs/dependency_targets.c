#include "daemon/controller/jobs/dependency_targets.h"

#include "daemon/controller/tables/jobs.h"

void targets_done(struct targets *targets)
{
    VEC_FREE(&targets->stored);
    arena_done(&targets->arena);
}

const Job *target_at(const struct targets *targets, size_t index)
{
    return targets->live ? targets->live[index].record : targets->stored.items[index];
}

bool targets_find(struct controller *controller, uint32_t id, bool whole_array, struct targets *targets,
                  struct error *err)
{
    targets->live = job_find(controller, id);
    if (!targets->live && !store_read_jobs(controller->io->store, id, &targets->arena, &targets->stored, err))
        return false;
    targets->count = targets->live ? targets->live->submission->count : targets->stored.count;
    if (targets->count && !(whole_array && target_at(targets, 0)->array_id == id))
        targets->count = 1;
    return true;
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
