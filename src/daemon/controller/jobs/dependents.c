#include "daemon/controller/jobs/dependents.h"

#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/tables/jobs.h"

struct waiting {
    VEC(struct dependent) dependents;
    struct review_source source; /* once the news has come */
    size_t woken;
};

/* Each is from an id to a struct waiting. */
struct dependents {
    struct map on_jobs, on_arrays;
};

static void free_waiting(void *value)
{
    struct waiting *waiting = value;
    VEC_FREE(&waiting->dependents);
    free(waiting);
}

struct dependents *dependents_new(void)
{
    return xcalloc(1, sizeof(struct dependents));
}

void dependents_free(struct dependents *dependents)
{
    map_clear(&dependents->on_jobs, free_waiting);
    map_clear(&dependents->on_arrays, free_waiting);
    free(dependents);
}

static void add(struct map *map, uint32_t id, struct dependent dependent)
{
    struct waiting *waiting = map_get(map, &id, sizeof(id));
    if (!waiting) {
        waiting = xcalloc(1, sizeof(*waiting));
        map_put(map, &id, sizeof(id), waiting);
    }
    size_t count = waiting->dependents.count;
    if (!count || memcmp(&waiting->dependents.items[count - 1], &dependent, sizeof(dependent)) != 0)
        VEC_PUSH(&waiting->dependents, dependent);
}

void dependents_add(struct controller *controller, uint32_t id, struct dependent dependent)
{
    add(&controller->dependents->on_jobs, id, dependent);
}

void dependents_add_to_array(struct controller *controller, const struct submission *submission,
                             struct dependent dependent)
{
    add(&controller->dependents->on_arrays, submission->id, dependent);
}

static bool wake_one(struct controller *controller, struct review_source *source)
{
    struct waiting *waiting = CONTAINER_OF(source, struct waiting, source);
    struct dependent dependent = waiting->dependents.items[waiting->woken++];
    struct job *job = job_find(controller, dependent.job_id);
    if (job) {
        watch_note_news(controller, job, dependent.condition);
        job_review_soon(controller, job);
    }
    return waiting->woken < waiting->dependents.count;
}

static void release(struct review_source *source)
{
    free_waiting(CONTAINER_OF(source, struct waiting, source));
}

static void wake(struct controller *controller, struct map *map, uint32_t id)
{
    struct waiting *waiting = map_take(map, &id, sizeof(id));
    if (!waiting)
        return;
    waiting->source = (struct review_source){.step = wake_one, .release = release};
    reviews_add_source(controller, &waiting->source);
}

void job_announce(struct controller *controller, struct job *job)
{
    job_touch(controller, job);
    parked_note_news(controller, job->record->id);
    wake(controller, &controller->dependents->on_jobs, job->record->id);
    if (!job->submission->unfinished)
        wake(controller, &controller->dependents->on_arrays, job->submission->id);
}
