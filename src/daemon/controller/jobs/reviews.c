#include "daemon/controller/jobs/reviews.h"

struct reviews {
    struct job_set due;
    size_t taken; /* from the front of that list */
    struct heap timers;
};

struct reviews *reviews_new(void)
{
    return xcalloc(1, sizeof(struct reviews));
}

void reviews_free(struct reviews *reviews)
{
    VEC_FREE(&reviews->due);
    heap_done(&reviews->timers);
    free(reviews);
}

void job_review_soon(struct controller *controller, struct job *job)
{
    if (!job->in_review)
        VEC_PUSH(&controller->reviews->due, job);
    job->in_review = true;
}

void job_set_timer(struct controller *controller, struct job *job, int64_t time)
{
    heap_remove(&controller->reviews->timers, &job->timer);
    if (time != NEVER)
        heap_put(&controller->reviews->timers, &job->timer, (uint64_t)MIN(time, INT64_MAX / 1000));
}

int64_t reviews_next_timer(const struct controller *controller)
{
    const struct heap_item *first = heap_first(&controller->reviews->timers);
    return first ? (int64_t)first->key : NEVER;
}

void reviews_fire_timers(struct controller *controller)
{
    int64_t now = now_s(controller);
    while (reviews_next_timer(controller) <= now) {
        struct heap_item *timer = heap_first(&controller->reviews->timers);
        heap_remove(&controller->reviews->timers, timer);
        job_review_soon(controller, CONTAINER_OF(timer, struct job, timer));
    }
}

bool reviews_are_due(const struct controller *controller)
{
    return controller->reviews->taken < controller->reviews->due.count;
}

struct job *reviews_take(struct controller *controller)
{
    struct reviews *reviews = controller->reviews;
    if (!reviews_are_due(controller)) {
        reviews->due.count = reviews->taken = 0;
        return NULL;
    }
    struct job *job = reviews->due.items[reviews->taken++];
    job->in_review = false;
    return job;
}
