#include "daemon/controller/jobs/reviews.h"

#include <assert.h>

#include "daemon/controller/core/holds.h"
#include "lib/sched/sched.h"

enum { ID_BITS = 24 };

struct review_list {
    struct job_set jobs;
    size_t taken; /* from its front */
};

struct reviews {
    struct review_list urgent, others;
    VEC(struct review_source *) sources;
    size_t sources_done; /* at its front */
    struct heap timers;
    bool timers_are_behind;

    size_t bars;
    uint64_t round; /* rises each time that a pass is asked for */
    bool pass_is_asked_for;
    size_t awaited_others, awaited_bars; /* by that pass */
};

struct reviews *reviews_new(void)
{
    struct reviews *reviews = xcalloc(1, sizeof(*reviews));
    reviews->round = 1;
    return reviews;
}

void reviews_free(struct reviews *reviews)
{
    for (size_t i = reviews->sources_done; i < reviews->sources.count; i++)
        reviews->sources.items[i]->release(reviews->sources.items[i]);
    VEC_FREE(&reviews->sources);
    VEC_FREE(&reviews->urgent.jobs);
    VEC_FREE(&reviews->others.jobs);
    heap_done(&reviews->timers);
    free(reviews);
}

void job_review_soon(struct controller *controller, struct job *job)
{
    bool is_urgent = job->run || sched_is_queued(&job->sched);
    struct review_list *list = is_urgent ? &controller->reviews->urgent : &controller->reviews->others;
    if (!job->in_review)
        VEC_PUSH(&list->jobs, job);
    job->in_review = true;
}

/* Timers of one second fire in order of id, so that each stint's jobs lie together in the database. */
static uint64_t key_of_timer(const struct job *job, int64_t time)
{
    uint64_t second = MIN((uint64_t)MAX(time, 0), UINT64_MAX >> ID_BITS);
    return second << ID_BITS | (job->record->id & ((1U << ID_BITS) - 1));
}

void job_set_timer(struct controller *controller, struct job *job, int64_t time)
{
    heap_remove(&controller->reviews->timers, &job->timer);
    if (time != NEVER)
        heap_put(&controller->reviews->timers, &job->timer, key_of_timer(job, time));
}

void reviews_add_source(struct controller *controller, struct review_source *source)
{
    VEC_PUSH(&controller->reviews->sources, source);
}

int64_t reviews_next_timer(const struct controller *controller)
{
    const struct heap_item *first = heap_first(&controller->reviews->timers);
    return first ? (int64_t)(first->key >> ID_BITS) : NEVER;
}

void reviews_fire_timers(struct controller *controller)
{
    int64_t now = now_s(controller);
    for (size_t done = 0; reviews_next_timer(controller) <= now && hold_allows_more(controller, done); done++) {
        struct heap_item *timer = heap_first(&controller->reviews->timers);
        heap_remove(&controller->reviews->timers, timer);
        job_review_soon(controller, CONTAINER_OF(timer, struct job, timer));
    }
    controller->reviews->timers_are_behind = reviews_next_timer(controller) <= now;
}

static size_t count_left(const struct review_list *list)
{
    return list->jobs.count - list->taken;
}

bool reviews_are_due(const struct controller *controller)
{
    const struct reviews *reviews = controller->reviews;
    return count_left(&reviews->urgent) || reviews->sources.count || count_left(&reviews->others);
}

static struct job *take_from(struct review_list *list)
{
    assert(count_left(list));
    struct job *job = list->jobs.items[list->taken++];
    if (!count_left(list))
        list->jobs.count = list->taken = 0;
    job->in_review = false;
    return job;
}

static void step_source(struct controller *controller)
{
    struct reviews *reviews = controller->reviews;
    struct review_source *source = reviews->sources.items[reviews->sources_done];
    if (source->step(controller, source))
        return;
    source->release(source);
    if (++reviews->sources_done == reviews->sources.count)
        reviews->sources.count = reviews->sources_done = 0;
}

struct job *reviews_take(struct controller *controller)
{
    struct reviews *reviews = controller->reviews;
    if (count_left(&reviews->urgent))
        return take_from(&reviews->urgent);
    if (reviews->sources.count) {
        step_source(controller);
        return NULL;
    }
    if (reviews->awaited_others)
        reviews->awaited_others--;
    return take_from(&reviews->others);
}

/* ---- When a pass may run ---- */

void pass_bar_place(struct controller *controller, struct pass_bar *bar)
{
    if (bar->round)
        return;
    bar->round = controller->reviews->round;
    controller->reviews->bars++;
}

void pass_bar_lift(struct controller *controller, struct pass_bar *bar)
{
    struct reviews *reviews = controller->reviews;
    if (!bar->round)
        return;
    if (bar->round < reviews->round) {
        reviews->awaited_bars--;
        reviews->awaited_others = count_left(&reviews->others);
    }
    reviews->bars--;
    bar->round = 0;
}

/* Whether some jobs have yet to be put in a list. */
static bool is_gathering(const struct reviews *reviews)
{
    return reviews->sources.count || reviews->timers_are_behind;
}

void reviews_ask_for_pass(struct controller *controller)
{
    struct reviews *reviews = controller->reviews;
    if (reviews->pass_is_asked_for || is_gathering(reviews))
        return;
    reviews->pass_is_asked_for = true;
    reviews->round++;
    reviews->awaited_others = count_left(&reviews->others);
    reviews->awaited_bars = reviews->bars;
}

bool reviews_keep_pass_waiting(const struct controller *controller)
{
    const struct reviews *reviews = controller->reviews;
    return is_gathering(reviews) || count_left(&reviews->urgent) || reviews->awaited_others || reviews->awaited_bars;
}

void reviews_note_pass(struct controller *controller)
{
    controller->reviews->pass_is_asked_for = false;
}
