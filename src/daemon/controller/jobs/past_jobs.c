#include "daemon/controller/jobs/past_jobs.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/store_reads.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"

#define NO_TICKET UINT64_MAX

struct key {
    uint32_t id, part;
};

/* Reads finish in the order in which they were asked for. A ticket is a count of them, and is served once so many have
 * finished. */
struct entry {
    struct store_read read;
    struct key key;
    TAILQ_ENTRY(entry) by_use;
    bool has_finished;
    uint64_t kept_for_ticket; /* NO_TICKET if it has been used since the last sweep */
    bool is_amended;
    uint64_t amended_in;    /* the number of a batch, before which the store has an older spec */
    struct numbers waiting; /* the jobs that have this read's ticket */

    /* The thread's, until it has finished. */
    struct arena arena;
    struct past_job found;
};

struct past_jobs {
    struct map by_key;
    TAILQ_HEAD(entries, entry) by_use; /* the least recent first */
    uint64_t asked, finished;
    uint64_t last_ticket_of_jobs;
    /* The entries with the tickets `asked` and `last_ticket_of_jobs`, for as long as those have not been served. */
    struct entry *last_asked, *last_awaited;
};

static void entry_free(void *value)
{
    struct entry *entry = value;
    numbers_done(&entry->waiting);
    job_records_done(&entry->found.records);
    arena_done(&entry->arena);
    free(entry);
}

struct past_jobs *past_jobs_new(void)
{
    struct past_jobs *all = xcalloc(1, sizeof(*all));
    TAILQ_INIT(&all->by_use);
    return all;
}

void past_jobs_free(struct past_jobs *past_jobs)
{
    map_clear(&past_jobs->by_key, entry_free);
    free(past_jobs);
}

static void sum_up(struct past_job *found)
{
    found->have_all_completed = true;
    VEC_EACH (record, &found->records)
        found->have_all_completed &= (*record)->state == JOB_STATE__COMPLETED;
}

static void read_on_thread(struct store_read *read, struct store *store)
{
    struct entry *entry = CONTAINER_OF(read, struct entry, read);
    struct past_job *found = &entry->found;
    struct error err;
    bool ok = entry->key.part == PAST_SPEC
                  ? store_read_spec(store, entry->key.id, &entry->arena, &found->spec, &err)
                  : store_read_jobs(store, entry->key.id, &entry->arena, &found->records, &err);
    if (!ok)
        found->failure = arena_copy(&entry->arena, &err, sizeof(err));
    sum_up(found);
}

static void finish(struct controller *controller, struct store_read *read)
{
    struct entry *entry = CONTAINER_OF(read, struct entry, read);
    entry->has_finished = true;
    parked_note_news(controller, NEWS_OF_PAST(++controller->past_jobs->finished));
    VEC_EACH (id, &entry->waiting) {
        struct job *job = job_find(controller, *id);
        if (job)
            job_review_soon(controller, job);
    }
    numbers_done(&entry->waiting);
}

/* `*is_new` is set if it has had to make one, which is then empty. */
static struct entry *use_entry(struct past_jobs *all, uint32_t id, enum past_part part, bool *is_new)
{
    struct key key = {.id = id, .part = part};
    struct entry *entry = map_get(&all->by_key, &key, sizeof(key));
    *is_new = !entry;
    if (entry) {
        TAILQ_REMOVE(&all->by_use, entry, by_use);
    } else {
        entry = xcalloc(1, sizeof(*entry));
        entry->key = key;
        map_put(&all->by_key, &key, sizeof(key), entry);
    }
    TAILQ_INSERT_TAIL(&all->by_use, entry, by_use);
    entry->kept_for_ticket = NO_TICKET;
    return entry;
}

const struct past_job *past_job_find(struct controller *controller, uint32_t id, enum past_part part)
{
    static const struct past_job none;
    struct past_jobs *all = controller->past_jobs;
    bool is_new;
    if (id > jobs_last_id(controller))
        return &none;
    struct entry *entry = use_entry(all, id, part, &is_new);
    if (is_new) {
        entry->read = (struct store_read){.run = read_on_thread, .finish = finish};
        store_reads_add(controller, &entry->read, READ_IN_TURN);
        all->asked++;
        all->last_asked = entry;
    }
    return entry->has_finished ? &entry->found : NULL;
}

const struct past_job *past_job_find_for(const struct call *call, uint32_t id, enum past_part part)
{
    const struct past_job *found = past_job_find(call->controller, id, part);
    if (!found)
        past_jobs_await(call);
    else if (found->failure)
        *call->err = *found->failure;
    return found && !found->failure ? found : NULL;
}

bool past_jobs_await(const struct call *call)
{
    const struct past_jobs *all = call->controller->past_jobs;
    assert(all->finished < all->asked);
    return call_await_read(call, NEWS_OF_PAST(all->asked));
}

/* A job with many conditions comes here for each, and is reviewed only after the last. */
void past_jobs_review_after(struct controller *controller, const struct job *job)
{
    struct past_jobs *all = controller->past_jobs;
    assert(all->finished < all->asked);
    if (past_jobs_keep_jobs_waiting(controller)) {
        struct numbers *waiting = &all->last_awaited->waiting;
        waiting->count -= waiting->items[waiting->count - 1] == job->record->id;
    }
    VEC_PUSH(&all->last_asked->waiting, job->record->id);
    all->last_awaited = all->last_asked;
    all->last_ticket_of_jobs = all->asked;
}

bool past_jobs_keep_jobs_waiting(const struct controller *controller)
{
    return controller->past_jobs->last_ticket_of_jobs > controller->past_jobs->finished;
}

static void *copy_into(struct entry *entry, const void *record)
{
    SCOPED(buf, packed);
    record_pack(&packed, record);
    return record_unpack(((const ProtobufCMessage *)record)->descriptor, &entry->arena, buf_text(&packed), packed.size);
}

void past_job_keep_task(struct controller *controller, const Job *task)
{
    bool is_new;
    if (task->id == task->array_id) /* that id stands for the whole array */
        return;
    struct entry *entry = use_entry(controller->past_jobs, task->id, PAST_RECORDS, &is_new);
    if (!is_new)
        return;
    VEC_PUSH(&entry->found.records, copy_into(entry, task));
    sum_up(&entry->found);
    entry->has_finished = true;
}

void past_job_replace_spec(struct controller *controller, uint32_t id, const JobSpec *spec)
{
    bool is_new;
    struct entry *entry = use_entry(controller->past_jobs, id, PAST_SPEC, &is_new);
    assert(entry->has_finished);
    entry->found.spec = copy_into(entry, spec);
    entry->is_amended = true;
    entry->amended_in = commit_batch_number(controller);
}

static bool can_go(const struct controller *controller, const struct entry *entry)
{
    if (!entry || entry->kept_for_ticket > controller->past_jobs->finished)
        return false;
    return !entry->is_amended || commit_has_stored(controller, entry->amended_in);
}

/* Whoever has used an entry may be waiting for any read that has been asked for until now. */
bool past_jobs_sweep(struct controller *controller)
{
    struct past_jobs *all = controller->past_jobs;
    struct entry *entry = TAILQ_LAST(&all->by_use, entries);
    for (; entry && entry->kept_for_ticket == NO_TICKET; entry = TAILQ_PREV(entry, entries, by_use))
        entry->kept_for_ticket = all->asked;
    entry = TAILQ_FIRST(&all->by_use);
    for (size_t done = 0; can_go(controller, entry) && hold_allows_more(controller, done); done++) {
        struct entry *next = TAILQ_NEXT(entry, by_use);
        TAILQ_REMOVE(&all->by_use, entry, by_use);
        entry_free(map_take(&all->by_key, &entry->key, sizeof(entry->key)));
        entry = next;
    }
    return can_go(controller, entry);
}
