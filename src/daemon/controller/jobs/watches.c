#include "daemon/controller/jobs/watches.h"

#include "daemon/controller/tables/jobs.h"

/* A job is stored once a sixteenth of its conditions have changed, so each change costs the bytes of 16 of them. */
enum { FEW_CONDITIONS = 16 };

struct watches {
    struct map by_id;
};

static void watch_free(void *value)
{
    struct watch *watch = value;
    numbers_done(&watch->numbers);
    numbers_done(&watch->due);
    numbers_done(&watch->delayed);
    numbers_done(&watch->unstored);
    free(watch);
}

struct watches *watches_new(void)
{
    return xcalloc(1, sizeof(struct watches));
}

void watches_free(struct watches *watches)
{
    map_clear(&watches->by_id, watch_free);
    free(watches);
}

static struct watch *watch_find(const struct controller *controller, const struct job *job)
{
    return map_get(&controller->watches->by_id, &job->record->id, sizeof(uint32_t));
}

struct watch *watch_open(struct controller *controller, struct job *job)
{
    struct watch *watch = watch_find(controller, job);
    if (watch)
        return watch;
    watch = xcalloc(1, sizeof(*watch));
    *watch = (struct watch){.job = job, .unseen_end = (uint32_t)job->record->n_conditions, .delayed_until = NEVER};
    for (uint32_t i = 0; i < job->record->n_conditions; i++) {
        VEC_PUSH(&watch->numbers, i);
        watch->failed += job->record->conditions[i]->failed;
    }
    map_put(&controller->watches->by_id, &job->record->id, sizeof(uint32_t), watch);
    return watch;
}

static void store(struct controller *controller, struct watch *watch)
{
    job_touch(controller, watch->job);
    watch->unstored.count = 0;
}

void watch_close(struct controller *controller, struct watch *watch)
{
    /* Tests that cut work short have few conditions. */
    size_t few = controller->io->longest_stint ? 1 : FEW_CONDITIONS, left = watch->job->record->n_conditions;
    if (watch->unstored.count && watch->unstored.count * few >= left)
        store(controller, watch);
    if (left <= few)
        watch_end(controller, watch->job);
}

void watch_end(struct controller *controller, const struct job *job)
{
    struct watch *watch = map_take(&controller->watches->by_id, &job->record->id, sizeof(uint32_t));
    if (watch)
        watch_free(watch);
}

void watch_note_news(struct controller *controller, const struct job *job, uint32_t number)
{
    struct watch *watch = watch_find(controller, job);
    if (watch)
        VEC_PUSH(&watch->due, number);
}

struct storing {
    struct controller *controller;
    const struct submission *submission;
};

static void store_if_affected(void *context, void *value)
{
    const struct storing *storing = context;
    struct watch *watch = value;
    VEC_EACH (id, &watch->unstored) {
        if (!storing->submission || *id - storing->submission->id < storing->submission->count) {
            store(storing->controller, watch);
            return;
        }
    }
}

void watches_store(struct controller *controller, const struct submission *submission)
{
    map_visit(&controller->watches->by_id, store_if_affected, &(struct storing){controller, submission});
}
