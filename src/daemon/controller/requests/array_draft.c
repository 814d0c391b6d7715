#include "daemon/controller/requests/array_draft.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/tables/jobs.h"

struct job *submission_make_job(struct submission *submission, uint32_t index, struct spec *spec, const Job *model,
                                const struct numbers *indexes)
{
    Job bare = *model;
    bare.n_conditions = 0;
    Job *record = record_clone(&bare);
    conditions_copy(record, model);
    record->id = submission->id + index;
    if (indexes->count) {
        record->array_id = submission->id;
        record->array_task = indexes->items[index];
    }
    return submission_fill(submission, index, record, spec_get(spec));
}

static void release(struct controller *controller, struct errand *errand)
{
    struct array_draft *draft = CONTAINER_OF(errand, struct array_draft, errand);
    namesakes_stop_expecting(controller, draft->id);
    if (draft->submission)
        submission_discard(controller, draft->submission);
    spec_put(controller, draft->spec);
    record_free(draft->model);
    numbers_done(&draft->indexes);
    batch_done(&draft->batch);
    free(draft);
}

/* Where this is right, the tasks need not be stored again after their first review. That mends it where it is wrong. */
static void foresee_review(Job *model, const JobSpec *spec)
{
    if (model->hold != REASON__None)
        return;
    model->priority = 1;
    if (!model->n_conditions && !spec->begin_time && !*spec->reservation)
        model->eligible_time = model->submit_time;
}

struct array_draft *array_draft_new(struct controller *controller, uint32_t id, struct spec *spec, const Job *model,
                                    struct numbers *indexes)
{
    struct array_draft *draft = xcalloc(1, sizeof(*draft));
    *draft = (struct array_draft){
        .errand = {.release = release},
        .id = id,
        .spec = spec_get(spec),
        .model = record_clone(model),
        .indexes = *indexes,
        .submission = submission_new(id, (uint32_t)indexes->count),
    };
    *indexes = (struct numbers){0};
    foresee_review(draft->model, spec->record);
    spec_give_id(controller, spec);
    jobs_use_ids(controller, id + draft->submission->count - 1);
    namesakes_expect(controller, id, spec->record);
    return draft;
}

bool array_draft_advance(struct controller *controller, struct array_draft *draft)
{
    struct spec *spec = draft->spec;
    for (size_t done = 0; draft->made < draft->indexes.count; done++) {
        if (!hold_allows_more(controller, done)) {
            spec_drop_shapes(controller, spec); /* a change of the config would not find them here */
            return false;
        }
        struct job *job = submission_make_job(draft->submission, draft->made++, spec, draft->model, &draft->indexes);
        batch_put_job(&draft->batch, job->record, spec->id, spec->record->uid);
    }
    return true;
}

struct submission *array_draft_take(struct controller *controller, struct array_draft *draft)
{
    spec_store(controller, draft->spec);
    batch_take_over(commit_batch(controller), &draft->batch);
    struct submission *submission = draft->submission;
    spec_put(controller, draft->spec);
    draft->spec = NULL;
    draft->submission = NULL;
    return submission;
}
