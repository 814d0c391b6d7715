#include "daemon/controller/tables/jobs.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/tables/restore.h"
#include "lib/model/filter.h"
#include "lib/store/lookup.h"

struct slot {
    uint32_t id;
    struct submission *submission; /* NULL once it has left memory */
};

struct job_table {
    VEC(struct slot) slots; /* in order of id */
    size_t empty_slots, job_count, unfinished;
    uint32_t last_id;
    struct job_set dirty;
    struct heap expiries;
    struct numbers new_payloads, sealed_payloads; /* the submissions whose payloads are in those batches */
    VEC(struct spent_payload) spent_payloads;     /* that are still to be deleted */
};

struct job_table *job_table_new(void)
{
    return xcalloc(1, sizeof(struct job_table));
}

static void submission_free(struct controller *controller, struct submission *submission)
{
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        run_free(job);
        spec_put(controller, job->spec);
        record_free(job->record);
    }
    heap_remove(&controller->jobs->expiries, &submission->expiry);
    controller->jobs->job_count -= submission->count;
    record_free(submission->payload);
    free(submission);
}

void job_table_free(struct controller *controller)
{
    struct job_table *table = controller->jobs;
    VEC_EACH (slot, &table->slots)
        if (slot->submission)
            submission_free(controller, slot->submission);
    VEC_FREE(&table->slots);
    VEC_FREE(&table->dirty);
    VEC_FREE(&table->new_payloads);
    VEC_FREE(&table->sealed_payloads);
    VEC_FREE(&table->spent_payloads);
    heap_done(&table->expiries);
    free(table);
}

/* How many slots start at or before the id. */
static size_t count_slots_up_to(const struct job_table *table, uint32_t id)
{
    size_t low = 0, high = table->slots.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (table->slots.items[middle].id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct job *job_find(const struct controller *controller, uint32_t id)
{
    size_t count = count_slots_up_to(controller->jobs, id);
    if (!count)
        return NULL;
    struct submission *submission = controller->jobs->slots.items[count - 1].submission;
    if (!submission || id - submission->id >= submission->count)
        return NULL;
    return &submission->jobs[id - submission->id];
}

void jobs_from(const struct controller *controller, uint32_t id, size_t most, struct job_set *jobs)
{
    const struct job_table *table = controller->jobs;
    for (size_t at = MAX(count_slots_up_to(table, id), 1) - 1; at < table->slots.count && most; at++) {
        struct submission *submission = table->slots.items[at].submission;
        if (!submission)
            continue;
        uint32_t first = id > submission->id ? id - submission->id : 0;
        for (uint32_t i = first; i < submission->count && most; i++, most--)
            VEC_PUSH(jobs, &submission->jobs[i]);
    }
}

void jobs_all(const struct controller *controller, struct job_set *jobs)
{
    jobs_from(controller, 0, SIZE_MAX, jobs);
}

/* Each task that was adopted after a restore is a submission by itself, and they follow their array's id. */
static void add_adopted_tasks(const struct job_table *table, const JobRef *ref, struct job_set *jobs)
{
    for (size_t at = count_slots_up_to(table, ref->id); at < table->slots.count; at++) {
        struct submission *submission = table->slots.items[at].submission;
        if (!submission)
            continue;
        if (submission->jobs->record->array_id != ref->id)
            return;
        if (job_ref_matches(ref, submission->jobs->record))
            VEC_PUSH(jobs, submission->jobs);
    }
}

void jobs_named(const struct controller *controller, const JobRef *ref, struct job_set *jobs)
{
    struct job *first = job_find(controller, ref->id);
    if (first) {
        uint32_t count = first->record->array_id == ref->id ? first->submission->count : 1;
        for (uint32_t i = 0; i < count; i++)
            if (job_ref_matches(ref, first[i].record))
                VEC_PUSH(jobs, &first[i]);
    }
    if (restore_record(controller))
        add_adopted_tasks(controller->jobs, ref, jobs);
}

void jobs_named_or_all(const struct controller *controller, const JobFilter *filter, struct job_set *jobs)
{
    for (size_t i = 0; i < filter->n_jobs; i++)
        jobs_named(controller, filter->jobs[i], jobs);
    if (!filter->n_jobs)
        jobs_all(controller, jobs);
}

struct submission *submission_find_newest(const struct controller *controller, submission_test *matches, void *context)
{
    for (size_t at = controller->jobs->slots.count; at--;) {
        struct submission *submission = controller->jobs->slots.items[at].submission;
        if (submission && matches(submission, context))
            return submission;
    }
    return NULL;
}

size_t jobs_in_memory(const struct controller *controller)
{
    return controller->jobs->job_count;
}

size_t jobs_unfinished(const struct controller *controller)
{
    return controller->jobs->unfinished;
}

uint32_t jobs_last_id(const struct controller *controller)
{
    return controller->jobs->last_id;
}

void jobs_use_ids(struct controller *controller, uint32_t last)
{
    controller->jobs->last_id = MAX(controller->jobs->last_id, last);
}

struct submission *submission_add(struct controller *controller, uint32_t id, uint32_t count)
{
    struct job_table *table = controller->jobs;
    struct submission *submission = xcalloc(1, sizeof(*submission) + count * sizeof(struct job));
    submission->id = id;
    submission->count = submission->unfinished = submission->first_throttled = count;
    for (uint32_t i = 0; i < count; i++)
        submission->jobs[i].submission = submission;

    /* Only a job that is adopted has an id below that of the last. */
    struct slot slot = {.id = id, .submission = submission};
    VEC_PUSH(&table->slots, slot);
    for (size_t at = table->slots.count - 1; at && table->slots.items[at - 1].id > id; at--) {
        table->slots.items[at] = table->slots.items[at - 1];
        table->slots.items[at - 1] = slot;
    }
    table->job_count += count;
    table->unfinished += count;
    return submission;
}

void submission_set_payload(struct controller *controller, struct submission *submission, const Payload *payload)
{
    submission->payload = record_clone(payload);
    submission->payload_size = protobuf_c_message_get_packed_size(&payload->base);
    batch_put_payload(commit_batch(controller), submission->id, payload);
    VEC_PUSH(&controller->jobs->new_payloads, submission->id);
}

void jobs_load_payload(struct controller *controller, uint32_t id, size_t size)
{
    struct job *job = job_find(controller, id);
    if (job)
        job->submission->payload_size = MAX(1, size);
    else
        VEC_PUSH(&controller->jobs->spent_payloads, (struct spent_payload){.id = id, .size = size});
}

bool submission_read_payload(struct controller *controller, const struct submission *submission, struct arena *arena,
                             const Payload **payload, struct error *err)
{
    *payload = submission->payload;
    if (*payload)
        return true;
    return store_read_payload(controller->io->store, submission->id, arena, payload, err);
}

void job_touch(struct controller *controller, struct job *job)
{
    if (!job->dirty)
        VEC_PUSH(&controller->jobs->dirty, job);
    job->dirty = true;
}

void jobs_store(struct controller *controller)
{
    VEC_EACH (job, &controller->jobs->dirty) {
        assert((*job)->spec->id);
        (*job)->dirty = false;
        batch_put_job(commit_batch(controller), (*job)->record, (*job)->spec->id, (*job)->spec->record->uid);
    }
    controller->jobs->dirty.count = 0;
}

void jobs_seal(struct controller *controller)
{
    jobs_store(controller);
    controller->jobs->sealed_payloads = controller->jobs->new_payloads;
    controller->jobs->new_payloads = (struct numbers){0};
}

void jobs_committed(struct controller *controller)
{
    VEC_EACH (id, &controller->jobs->sealed_payloads) {
        struct job *job = job_find(controller, *id);
        if (!job)
            continue;
        record_free(job->submission->payload);
        job->submission->payload = NULL;
    }
    VEC_FREE(&controller->jobs->sealed_payloads);
}

static int64_t last_end(const struct submission *submission)
{
    int64_t last = 0;
    for (uint32_t i = 0; i < submission->count; i++)
        last = MAX(last, submission->jobs[i].record->end_time);
    return last;
}

void submission_count_finished(struct controller *controller, struct submission *submission)
{
    assert(submission->unfinished > 0);
    controller->jobs->unfinished--;
    if (--submission->unfinished)
        return;
    uint32_t age_s = controller->cluster->settings.min_job_age_s;
    if (age_s) /* 0 keeps them for good */
        heap_put(&controller->jobs->expiries, &submission->expiry, (uint64_t)last_end(submission) + age_s + 1);
    parked_note_news(controller, submission->id);
}

void submission_count_revived(struct controller *controller, struct submission *submission)
{
    assert(submission->unfinished < submission->count);
    submission->unfinished++;
    controller->jobs->unfinished++;
    heap_remove(&controller->jobs->expiries, &submission->expiry);
}

/* Whether nothing about it is still to be stored or looked at. */
static bool is_settled(const struct submission *submission)
{
    for (uint32_t i = 0; i < submission->count; i++)
        if (submission->jobs[i].dirty || submission->jobs[i].in_review)
            return false;
    return true;
}

static void drop_empty_slots(struct job_table *table)
{
    size_t kept = 0;
    VEC_EACH (slot, &table->slots)
        if (slot->submission)
            table->slots.items[kept++] = *slot;
    table->slots.count = kept;
    table->empty_slots = 0;
}

static void forget(struct controller *controller, struct submission *submission)
{
    struct job_table *table = controller->jobs;
    for (uint32_t i = 0; i < submission->count; i++)
        assert(job_is_over(submission->jobs[i].record) && !submission->jobs[i].timer.place);
    if (submission->payload_size)
        VEC_PUSH(&table->spent_payloads,
                 (struct spent_payload){.id = submission->id, .size = submission->payload_size});
    table->slots.items[count_slots_up_to(table, submission->id) - 1].submission = NULL;
    table->empty_slots++;
    submission_free(controller, submission);
}

void jobs_expire(struct controller *controller)
{
    struct job_table *table = controller->jobs;
    uint64_t now = (uint64_t)now_s(controller);
    assert(!commit_is_under_way(controller));
    for (struct heap_item *due; (due = heap_first(&table->expiries)) && due->key <= now;) {
        struct submission *submission = CONTAINER_OF(due, struct submission, expiry);
        if (is_settled(submission))
            forget(controller, submission);
        else
            heap_put(&table->expiries, due, now + 1);
    }
    if (table->empty_slots > table->slots.count / 2)
        drop_empty_slots(table);
}

bool jobs_expire_before(struct controller *controller, int64_t time)
{
    VEC_EACH (slot, &controller->jobs->slots) {
        struct submission *submission = slot->submission;
        if (!submission || submission->unfinished || last_end(submission) >= time)
            continue;
        if (!is_settled(submission))
            return false;
        heap_put(&controller->jobs->expiries, &submission->expiry, 0);
    }
    jobs_expire(controller);
    return true;
}

int64_t jobs_next_expiry(const struct controller *controller)
{
    const struct heap_item *first = heap_first(&controller->jobs->expiries);
    return first ? (int64_t)first->key : NEVER;
}

bool jobs_have_spent_payloads(const struct controller *controller)
{
    return controller->jobs->spent_payloads.count > 0;
}

struct spent_payload jobs_take_spent_payload(struct controller *controller)
{
    assert(jobs_have_spent_payloads(controller));
    return controller->jobs->spent_payloads.items[--controller->jobs->spent_payloads.count];
}
