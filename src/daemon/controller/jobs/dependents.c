#include "daemon/controller/jobs/dependents.h"

#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"

struct dependents {
    struct map by_id; /* a job's id to the struct numbers of those that wait for it */
};

static void free_numbers(void *numbers)
{
    numbers_done(numbers);
    free(numbers);
}

struct dependents *dependents_new(void)
{
    return xcalloc(1, sizeof(struct dependents));
}

void dependents_free(struct dependents *dependents)
{
    map_clear(&dependents->by_id, free_numbers);
    free(dependents);
}

void dependents_add(struct controller *controller, uint32_t id, const struct job *job)
{
    struct numbers *waiting = map_get(&controller->dependents->by_id, &id, sizeof(id));
    if (!waiting) {
        waiting = xcalloc(1, sizeof(*waiting));
        map_put(&controller->dependents->by_id, &id, sizeof(id), waiting);
    }
    if (!waiting->count || waiting->items[waiting->count - 1] != job->record->id)
        VEC_PUSH(waiting, job->record->id);
}

void job_announce(struct controller *controller, struct job *job)
{
    job_touch(controller, job);
    parked_note_news(controller, job->record->id);
    struct numbers *waiting = map_take(&controller->dependents->by_id, &job->record->id, sizeof(uint32_t));
    if (!waiting)
        return;
    VEC_EACH (id, waiting) {
        struct job *dependent = job_find(controller, *id);
        if (dependent)
            job_review_soon(controller, dependent);
    }
    free_numbers(waiting);
}
