/* The table of jobs in memory. */
#include "daemon/controller/internal.h"
#include "lib/model/filter.h"
#include "lib/store/lookup.h"

struct spec *spec_new(JobSpec *record, int64_t id)
{
    spec_upgrade_flags(record, false);
    struct spec *spec = xcalloc(1, sizeof(*spec));
    *spec = (struct spec){.record = record, .id = id, .users = 1};
    return spec;
}

void spec_drop_shapes(struct controller *controller, struct spec *spec)
{
    VEC_EACH (shape, &spec->shapes)
        sched_put_shape(controller->sched, *shape);
    VEC_FREE(&spec->shapes);
    spec->shaped = false;
    spec->shut_out = REASON__None;
}

void spec_put(struct controller *controller, struct spec *spec)
{
    if (!spec || --spec->users)
        return;
    spec_drop_shapes(controller, spec);
    record_free(spec->record);
    free(spec);
}

struct family *family_add(struct controller *controller, uint32_t id, uint32_t count)
{
    struct family *family = xcalloc(1, sizeof(*family) + count * sizeof(struct job));
    family->id = id;
    family->count = family->unfinished = family->first_throttled = count;
    for (uint32_t i = 0; i < count; i++)
        family->jobs[i].family = family;
    VEC_PUSH(&controller->families, (struct family_slot){id, family});
    /* Only a job that is adopted has an id below that of the last. */
    struct family_slot *slots = controller->families.items;
    for (size_t at = controller->families.count - 1; at && slots[at - 1].id > id; at--) {
        slots[at] = slots[at - 1];
        slots[at - 1] = (struct family_slot){id, family};
    }
    controller->job_count += count;
    return family;
}

void family_free(struct controller *controller, struct family *family)
{
    for (struct job *job = family->jobs; job < family->jobs + family->count; job++) {
        heap_remove(&controller->timers, &job->timer);
        run_free(job);
        spec_put(controller, job->spec);
        record_free(job->record);
    }
    heap_remove(&controller->purges, &family->purge);
    controller->job_count -= family->count;
    record_free(family->payload);
    free(family);
}

bool family_read_payload(struct controller *controller, const struct family *family, struct arena *arena,
                         const Payload **payload, struct error *err)
{
    *payload = family->payload;
    return *payload || store_read_payload(controller->io->store, family->id, arena, payload, err);
}

/* The last slot that starts at or before the id, or NULL. */
static struct family_slot *find_slot(const struct controller *controller, uint32_t id)
{
    size_t low = 0, high = controller->families.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (controller->families.items[middle].id <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &controller->families.items[low - 1] : NULL;
}

bool family_is_settled(const struct family *family)
{
    for (uint32_t i = 0; i < family->count; i++)
        if (family->jobs[i].dirty || family->jobs[i].in_review)
            return false;
    return true;
}

void families_purge(struct controller *controller)
{
    uint64_t now = (uint64_t)now_s(controller);
    for (struct heap_item *due; (due = heap_first(&controller->purges)) && due->key <= now;) {
        struct family *family = CONTAINER_OF(due, struct family, purge);
        if (!family_is_settled(family)) {
            heap_put(&controller->purges, due, now + 1);
            continue;
        }
        if (family->payload_size)
            VEC_PUSH(&controller->spent_payloads, (struct spent_payload){family->id, family->payload_size});
        find_slot(controller, family->id)->family = NULL;
        controller->purged_slots++;
        family_free(controller, family);
    }
    if (controller->purged_slots <= controller->families.count / 2)
        return;
    size_t kept = 0;
    VEC_EACH (slot, &controller->families)
        if (slot->family)
            controller->families.items[kept++] = *slot;
    controller->families.count = kept;
    controller->purged_slots = 0;
}

struct job *job_find(const struct controller *controller, uint32_t id)
{
    const struct family_slot *slot = find_slot(controller, id);
    return slot && slot->family && id - slot->id < slot->family->count ? &slot->family->jobs[id - slot->id] : NULL;
}

void job_set_done(struct job_set *jobs)
{
    VEC_FREE(jobs);
}

void jobs_from(const struct controller *controller, uint32_t id, size_t most, struct job_set *jobs)
{
    const struct family_slot *first = find_slot(controller, id);
    for (size_t at = first ? (size_t)(first - controller->families.items) : 0; at < controller->families.count && most;
         at++) {
        struct family *family = controller->families.items[at].family;
        for (uint32_t i = family && id > family->id ? id - family->id : 0; family && i < family->count && most;
             i++, most--)
            VEC_PUSH(jobs, &family->jobs[i]);
    }
}

void jobs_all(const struct controller *controller, struct job_set *jobs)
{
    jobs_from(controller, 0, SIZE_MAX, jobs);
}

void jobs_named(const struct controller *controller, const JobRef *ref, struct job_set *jobs)
{
    struct job *first = job_find(controller, ref->id);
    uint32_t count = !first ? 0 : first->record->array_id == ref->id ? first->family->count : 1;
    for (uint32_t i = 0; i < count; i++)
        if (job_ref_matches(ref, first[i].record))
            VEC_PUSH(jobs, &first[i]);

    /* Tasks that were adopted after a restore are in the families that follow. */
    const struct family_slot *slot = find_slot(controller, ref->id), *slots = controller->families.items;
    for (size_t i = slot ? (size_t)(slot - slots) + 1 : 0; controller->recovery && i < controller->families.count;
         i++) {
        struct job *job = slots[i].family ? slots[i].family->jobs : NULL;
        if (job && job->record->array_id != ref->id)
            break;
        if (job && job_ref_matches(ref, job->record))
            VEC_PUSH(jobs, job);
    }
}

bool job_is_over(const Job *record)
{
    return job_has_ended(record) && !record->completing;
}

void job_touch(struct controller *controller, struct job *job)
{
    if (!job->dirty)
        VEC_PUSH(&controller->dirty, job);
    job->dirty = true;
}

void jobs_store(struct controller *controller)
{
    VEC_EACH (job, &controller->dirty) {
        (*job)->dirty = false;
        batch_put_job(&controller->batch, (*job)->record, (*job)->spec->id, (*job)->spec->record->uid);
    }
    controller->dirty.count = 0;
}

void job_announce(struct controller *controller, struct job *job)
{
    job_touch(controller, job);
    dependents_wake(controller, job);
    peers_note_news(controller, job->record->id);
}

void job_count_over(struct controller *controller, struct job *job)
{
    struct family *family = job->family;
    job_count(controller, job, false);
    if (--family->unfinished)
        return;
    int64_t last_end = 0;
    for (uint32_t i = 0; i < family->count; i++)
        last_end = MAX(last_end, family->jobs[i].record->end_time);
    uint32_t age = controller->cluster->settings.min_job_age_s;
    if (age) /* 0 keeps them for good */
        heap_put(&controller->purges, &family->purge, (uint64_t)last_end + age + 1);
    peers_note_news(controller, family->id);
}

void job_count_revived(struct controller *controller, struct job *job)
{
    job->family->unfinished++;
    heap_remove(&controller->purges, &job->family->purge);
}
