#include "daemon/controller/jobs/payloads.h"

#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/store_reads.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/store/lookup.h"

enum { MAX_KEPT = 8, MAX_KEPT_BYTES = 1 << 20 };

struct waiting_job {
    uint32_t id;
    payload_waiter *waiter;
};

struct payload_read {
    struct store_read read;
    uint32_t id;
    bool has_finished;
    VEC(struct waiting_job) waiting;

    /* The thread's, until it has finished. */
    struct arena arena;
    const Payload *payload;
    bool is_readable;
    struct error err;
};

struct payloads {
    struct map by_id;
    VEC(struct payload_read *) finished; /* oldest first */
};

static void payload_read_free(void *value)
{
    struct payload_read *entry = value;
    VEC_FREE(&entry->waiting);
    arena_done(&entry->arena);
    free(entry);
}

struct payloads *payloads_new(void)
{
    return xcalloc(1, sizeof(struct payloads));
}

void payloads_free(struct payloads *payloads)
{
    map_clear(&payloads->by_id, payload_read_free);
    VEC_FREE(&payloads->finished);
    free(payloads);
}

static void read_on_thread(struct store_read *read, struct store *store)
{
    struct payload_read *entry = CONTAINER_OF(read, struct payload_read, read);
    entry->is_readable = store_read_payload(store, entry->id, &entry->arena, &entry->payload, &entry->err);
}

static void finish(struct controller *controller, struct store_read *read)
{
    struct payload_read *entry = CONTAINER_OF(read, struct payload_read, read);
    entry->has_finished = true;
    VEC_PUSH(&controller->payloads->finished, entry);
    VEC_EACH (job, &entry->waiting)
        job->waiter(controller, job->id);
    VEC_FREE(&entry->waiting);
    parked_note_news(controller, NEWS_OF_PAYLOAD(entry->id));
}

enum payload_state payload_find(struct controller *controller, const struct submission *submission,
                                const Payload **payload, struct error *err)
{
    *payload = submission->payload;
    if (*payload)
        return PAYLOAD_AT_HAND;
    struct map *by_id = &controller->payloads->by_id;
    struct payload_read *entry = map_get(by_id, &submission->id, sizeof(uint32_t));
    if (!entry) {
        entry = xcalloc(1, sizeof(*entry));
        *entry = (struct payload_read){.read = {.run = read_on_thread, .finish = finish}, .id = submission->id};
        map_put(by_id, &entry->id, sizeof(uint32_t), entry);
        store_reads_add(controller, &entry->read, READ_FOR_LAUNCH);
    }
    if (!entry->has_finished)
        return PAYLOAD_BEING_READ;
    *payload = entry->payload;
    if (entry->is_readable)
        return PAYLOAD_AT_HAND;
    *err = entry->err;
    return PAYLOAD_UNREADABLE;
}

void payload_await(struct controller *controller, const struct job *job, payload_waiter *waiter)
{
    struct payload_read *entry = map_get(&controller->payloads->by_id, &job->submission->id, sizeof(uint32_t));
    assert(entry && !entry->has_finished);
    VEC_PUSH(&entry->waiting, (struct waiting_job){.id = job->record->id, .waiter = waiter});
}

static bool may_be_wanted_again(const struct controller *controller, const struct payload_read *entry)
{
    const struct job *first = job_find(controller, entry->id);
    return entry->payload && first && first->submission->count > 1 && first->submission->unfinished;
}

void payloads_sweep(struct controller *controller, bool may_start_more)
{
    struct payloads *payloads = controller->payloads;
    size_t count = payloads->finished.count, kept = 0, kept_bytes = 0;
    for (size_t at = count; at--;) {
        struct payload_read *entry = payloads->finished.items[at];
        bool fits = kept < MAX_KEPT && (may_start_more || kept_bytes + entry->arena.total <= MAX_KEPT_BYTES);
        if (fits && may_be_wanted_again(controller, entry)) {
            kept_bytes += entry->arena.total;
            payloads->finished.items[count - ++kept] = entry;
        } else {
            payload_read_free(map_take(&payloads->by_id, &entry->id, sizeof(uint32_t)));
        }
    }
    for (size_t at = 0; at < kept; at++)
        payloads->finished.items[at] = payloads->finished.items[count - kept + at];
    payloads->finished.count = kept;
}
