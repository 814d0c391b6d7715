#include "daemon/controller/tables/jobs.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/tables/restore.h"
#include "lib/model/filter.h"
#include "lib/store/kept.h"

struct slot {
    uint32_t id;
    uint16_t token, uid;           /* their low bits, so that a search need not look at each submission */
    struct submission *submission; /* NULL once it has left memory */
};

struct job_table {
    VEC(struct slot) slots; /* in order of id */
    size_t empty_slots, job_count, unfinished;
    uint32_t last_id;
    struct job_set dirty;
    uint32_t batch;                     /* the number of the one that is open */
    VEC(struct submission *) discarded; /* whose records are still to be freed */
    struct heap expiries;
    struct numbers new_payloads, sealed_payloads; /* the submissions whose payloads are in those batches */
    VEC(struct spent_payload) spent_payloads;     /* that are still to be deleted */
};

struct job_table *job_table_new(void)
{
    struct job_table *table = xcalloc(1, sizeof(*table));
    table->batch = 1;
    return table;
}

/* Its specs go at once, since a scheduler that is made afresh would not find their shapes. */
void submission_discard(struct controller *controller, struct submission *submission)
{
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        run_free(job);
        spec_put(controller, job->spec);
        numbers_done(&job->counted_in);
    }
    record_free(submission->payload);
    VEC_PUSH(&controller->jobs->discarded, submission);
}

static void free_discarded_job(struct job_table *table)
{
    struct submission *submission = table->discarded.items[table->discarded.count - 1];
    record_free(submission->jobs[--submission->count].record);
    if (!submission->count)
        free(table->discarded.items[--table->discarded.count]);
}

void job_table_free(struct controller *controller)
{
    struct job_table *table = controller->jobs;
    heap_done(&table->expiries); /* first, since its items lie inside the submissions */
    VEC_EACH (slot, &table->slots)
        if (slot->submission)
            submission_discard(controller, slot->submission);
    while (table->discarded.count)
        free_discarded_job(table);
    VEC_FREE(&table->discarded);
    VEC_FREE(&table->slots);
    VEC_FREE(&table->dirty);
    VEC_FREE(&table->new_payloads);
    VEC_FREE(&table->sealed_payloads);
    VEC_FREE(&table->spent_payloads);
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
static void add_adopted_tasks(const struct job_table *table, const JobRef *ref, uint32_t from, struct job_set *jobs)
{
    for (size_t at = count_slots_up_to(table, ref->id); at < table->slots.count; at++) {
        struct submission *submission = table->slots.items[at].submission;
        if (!submission)
            continue;
        if (submission->jobs->record->array_id != ref->id)
            return;
        if (submission->id >= from && job_ref_matches(ref, submission->jobs->record))
            VEC_PUSH(jobs, submission->jobs);
    }
}

/* How many of its tasks have an index below this one. */
static uint32_t count_tasks_below(const struct submission *submission, uint32_t task)
{
    uint32_t low = 0, high = submission->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (submission->jobs[middle].record->array_task < task)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* From the task at index `first` of the array's jobs on. */
static void add_tasks(struct submission *array, const JobRef *ref, uint32_t first, size_t most, struct job_set *jobs)
{
    for (; !ref->n_tasks && first < array->count && most; first++, most--)
        VEC_PUSH(jobs, &array->jobs[first]);
    if (!ref->n_tasks || first >= array->count)
        return;
    const struct numbers tasks = {.items = ref->tasks, .count = ref->n_tasks};
    size_t at = numbers_count_below(&tasks, array->jobs[first].record->array_task);
    for (; at < tasks.count && first < array->count && most; at++) {
        uint32_t task = tasks.items[at];
        uint32_t index = array->jobs[first].record->array_task == task ? first : count_tasks_below(array, task);
        if (index < first || index == array->count || array->jobs[index].record->array_task != task)
            continue;
        VEC_PUSH(jobs, &array->jobs[index]);
        first = index + 1;
        most--;
    }
}

static void add_components(struct job *job, const JobRef *ref, uint32_t from, struct job_set *jobs)
{
    EACH_OF_HET (component, job)
        if (component->record->id >= from && job_ref_matches(ref, component->record))
            VEC_PUSH(jobs, component);
}

void jobs_named_from(const struct controller *controller, const JobRef *ref, uint32_t from, size_t most,
                     struct job_set *jobs)
{
    struct job *first = job_find(controller, ref->id);
    if (first && first->record->array_id == ref->id)
        add_tasks(first->submission, ref, from > ref->id ? from - ref->id : 0, most, jobs);
    else if (first)
        add_components(first, ref, from, jobs);
    if (restore_record(controller))
        add_adopted_tasks(controller->jobs, ref, from, jobs);
}

void jobs_named(const struct controller *controller, const JobRef *ref, struct job_set *jobs)
{
    jobs_named_from(controller, ref, 0, SIZE_MAX, jobs);
}

static int by_id(const void *a, const void *b)
{
    return COMPARE((*(struct job *const *)a)->record->id, (*(struct job *const *)b)->record->id);
}

static int by_ref_id(const void *a, const void *b)
{
    return COMPARE((*(const JobRef *const *)a)->id, (*(const JobRef *const *)b)->id);
}

/* By id, and each once. Returns whether there are that many. */
static bool keep_first(struct job_set *jobs, size_t most)
{
    size_t kept = 0;
    VEC_SORT(jobs, by_id);
    for (size_t i = 0; i < jobs->count && kept < most; i++)
        if (!kept || jobs->items[i] != jobs->items[kept - 1])
            jobs->items[kept++] = jobs->items[i];
    jobs->count = kept;
    return kept == most;
}

void jobs_named_or_all_from(const struct controller *controller, const JobFilter *filter, uint32_t from, size_t most,
                            struct job_set *jobs)
{
    assert(!jobs->count);
    if (!filter->n_jobs) {
        jobs_from(controller, from, most, jobs);
        return;
    }
    VEC(const JobRef *) refs = {0};
    for (size_t i = 0; i < filter->n_jobs; i++)
        VEC_PUSH(&refs, filter->jobs[i]);
    VEC_SORT(&refs, by_ref_id);
    uint32_t last = UINT32_MAX; /* that can be among the first; no reference names a job below its own id */
    for (size_t i = 0; i < refs.count && refs.items[i]->id <= last; i++) {
        jobs_named_from(controller, refs.items[i], from, most, jobs);
        if (jobs->count / 2 >= most && keep_first(jobs, most))
            last = jobs->items[most - 1]->record->id;
    }
    if (refs.count > 1 || jobs->count > most)
        keep_first(jobs, most);
    VEC_FREE(&refs);
}

void jobs_named_or_all(const struct controller *controller, const JobFilter *filter, struct job_set *jobs)
{
    jobs_named_or_all_from(controller, filter, 0, SIZE_MAX, jobs);
}

struct submission *submission_find_newest(const struct controller *controller, uint32_t uid, uint64_t token)
{
    const struct job_table *table = controller->jobs;
    for (size_t at = table->slots.count; at--;) {
        const struct slot *slot = &table->slots.items[at];
        if (slot->uid != (uint16_t)uid || (token && slot->token != (uint16_t)token) || !slot->submission)
            continue;
        const struct job *first = slot->submission->jobs;
        if (first->spec->record->uid == uid && (!token || first->record->token == token))
            return slot->submission;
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

struct submission *submission_new(uint32_t id, uint32_t count)
{
    struct submission *submission = xcalloc(1, sizeof(*submission) + count * sizeof(struct job));
    submission->id = id;
    submission->count = submission->unfinished = submission->first_throttled = count;
    return submission;
}

struct job *submission_fill(struct submission *submission, uint32_t index, Job *record, struct spec *spec)
{
    submission->jobs[index] = (struct job){.record = record, .spec = spec, .submission = submission};
    if (record->het_id)
        submission->jobs[index].sched.next_component = &submission->jobs[(index + 1) % submission->count].sched;
    return &submission->jobs[index];
}

void submission_add(struct controller *controller, struct submission *submission)
{
    struct job_table *table = controller->jobs;
    uint32_t id = submission->id, count = submission->count;
    /* Only a job that is adopted, or an array that took long to make, has an id below that of the last. */
    struct slot slot = {.id = id,
                        .token = (uint16_t)submission->jobs->record->token,
                        .uid = (uint16_t)submission->jobs->spec->record->uid,
                        .submission = submission};
    VEC_PUSH(&table->slots, slot);
    for (size_t at = table->slots.count - 1; at && table->slots.items[at - 1].id > id; at--) {
        table->slots.items[at] = table->slots.items[at - 1];
        table->slots.items[at - 1] = slot;
    }
    table->job_count += count;
    table->unfinished += count;
}

void submission_set_payload(struct controller *controller, struct submission *submission, const Payload *payload)
{
    submission->payload = record_clone(payload);
    submission->payload_size = protobuf_c_message_get_packed_size(&payload->base);
    batch_put_payload(commit_batch(controller), submission->id, payload);
    if (controller->cluster->settings.history.keeps_scripts)
        batch_keep_part(commit_batch(controller), submission->id, payload, KEPT_SCRIPT);
    if (controller->cluster->settings.history.keeps_environments)
        batch_keep_part(commit_batch(controller), submission->id, payload, KEPT_ENVIRONMENT);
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

void job_touch(struct controller *controller, struct job *job)
{
    if (!job->dirty)
        VEC_PUSH(&controller->jobs->dirty, job);
    job->dirty = true;
}

bool jobs_are_touched(const struct controller *controller)
{
    return controller->jobs->dirty.count > 0;
}

void jobs_store(struct controller *controller)
{
    VEC_EACH (job, &controller->jobs->dirty) {
        assert((*job)->spec->id);
        (*job)->dirty = false;
        (*job)->submission->stored_in = controller->jobs->batch;
        batch_put_job(commit_batch(controller), (*job)->record, (*job)->spec->id, (*job)->spec->record->uid);
    }
    controller->jobs->dirty.count = 0;
}

void jobs_store_if_many(struct controller *controller)
{
    if (!hold_is_few(controller, controller->jobs->dirty.count / 8))
        jobs_store(controller);
}

void jobs_seal(struct controller *controller)
{
    jobs_store(controller);
    controller->jobs->batch++;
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

void job_count_finished(struct controller *controller, const struct job *job, int64_t since)
{
    struct submission *submission = job->submission;
    assert(submission->unfinished > 0);
    controller->jobs->unfinished--;
    submission->completed += job->record->state == JOB_STATE__COMPLETED;
    submission->last_end = MAX(submission->last_end, job->record->end_time);
    if (--submission->unfinished)
        return;
    uint32_t age_s = controller->cluster->settings.min_job_age_s;
    since = MAX(since, submission->last_end);
    if (age_s) /* 0 keeps them for good */
        heap_put(&controller->jobs->expiries, &submission->expiry, (uint64_t)since + age_s + 1);
    parked_note_news(controller, submission->id);
}

void job_count_revived(struct controller *controller, const struct job *job)
{
    struct submission *submission = job->submission;
    assert(submission->unfinished < submission->count);
    submission->unfinished++;
    submission->completed -= job->record->state == JOB_STATE__COMPLETED;
    controller->jobs->unfinished++;
    heap_remove(&controller->jobs->expiries, &submission->expiry);
}

/* Whether nothing about it is still to be stored or looked at. */
static bool is_settled(const struct job_table *table, const struct submission *submission)
{
    for (uint32_t i = 0; i < submission->count; i++)
        if (submission->jobs[i].dirty || submission->jobs[i].in_review)
            return false;
    return submission->stored_in != table->batch;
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
    assert(!submission->unfinished);
    if (submission->payload_size)
        VEC_PUSH(&table->spent_payloads,
                 (struct spent_payload){.id = submission->id, .size = submission->payload_size});
    table->slots.items[count_slots_up_to(table, submission->id) - 1].submission = NULL;
    table->empty_slots++;
    table->job_count -= submission->count;
    heap_remove(&table->expiries, &submission->expiry);
    submission_discard(controller, submission);
}

static void expire_first(struct controller *controller)
{
    struct job_table *table = controller->jobs;
    struct submission *submission = CONTAINER_OF(heap_first(&table->expiries), struct submission, expiry);
    if (is_settled(table, submission))
        forget(controller, submission);
    else
        heap_put(&table->expiries, &submission->expiry, (uint64_t)now_s(controller) + 1);
}

void jobs_expire(struct controller *controller)
{
    struct job_table *table = controller->jobs;
    int64_t now = now_s(controller);
    assert(!commit_is_under_way(controller));
    for (size_t done = 0; jobs_next_expiry(controller) <= now && hold_allows_more(controller, done); done++) {
        if (table->discarded.count)
            free_discarded_job(table);
        else
            expire_first(controller);
    }
    if (table->empty_slots > table->slots.count / 2)
        drop_empty_slots(table);
}

bool jobs_expire_before(struct controller *controller, int64_t time)
{
    struct job_table *table = controller->jobs;
    const struct heap_item *first = heap_first(&table->expiries);
    if (first && first->key == 0) /* an earlier call has found some */
        return false;
    bool has_none = true;
    VEC_EACH (slot, &table->slots) {
        if (slot->submission && !slot->submission->unfinished && slot->submission->last_end < time) {
            heap_put(&table->expiries, &slot->submission->expiry, 0);
            has_none = false;
        }
    }
    return has_none;
}

int64_t jobs_next_expiry(const struct controller *controller)
{
    const struct heap_item *first = heap_first(&controller->jobs->expiries);
    if (controller->jobs->discarded.count)
        return 0;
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
