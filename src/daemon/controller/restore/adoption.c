#include "daemon/controller/restore/adoption.h"

#include "daemon/controller/core/notices.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/holdings.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/reports.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/restore.h"
#include "lib/model/job_fields.h"

enum { MS_IN_MINUTE = 60000 };

/* What is taken from the record that the job was launched with. */
static const size_t kept_fields[] = {
    offsetof(Job, id),
    offsetof(Job, attempt),
    offsetof(Job, priority),
    offsetof(Job, submit_time),
    offsetof(Job, eligible_time),
    offsetof(Job, start_time),
    offsetof(Job, start_fraction_ms),
    offsetof(Job, partition),
    offsetof(Job, node_allocs),
    offsetof(Job, asked_nodes),
    offsetof(Job, asked_tasks),
    offsetof(Job, asked_cpus),
    offsetof(Job, asked_gpus),
    offsetof(Job, asked_gpu_parts),
    offsetof(Job, gpu_company),
    offsetof(Job, asked_mem_mb),
    offsetof(Job, mem_basis),
    offsetof(Job, mem_mb),
    offsetof(Job, cpus_per_task),
    offsetof(Job, billing),
    offsetof(Job, asked_billing),
    offsetof(Job, head_host),
    offsetof(Job, head_port),
};

static bool is_kept(const ProtobufCFieldDescriptor *field)
{
    for (size_t i = 0; i < COUNT(kept_fields); i++)
        if (kept_fields[i] == field->offset)
            return true;
    return false;
}

/* The run on each of the nodes that the job still has, in the order of its node_allocs. */
struct witnesses {
    struct newer_run **items;
    size_t count, capacity;
};

static void witnesses_done(struct witnesses *witnesses)
{
    VEC_FREE(witnesses);
}

/* Sets `kept` for each node of the launch. One that lacks the run, though the job has begun, has been given back. */
static bool gather(const struct controller *controller, const struct newer_run *first, struct witnesses *witnesses,
                   bool *kept)
{
    const Allocation *claim = first->state->allocation;
    for (size_t i = 0; i < claim->job->n_node_allocs; i++) {
        const struct live_node *node = node_find(controller, claim->job->node_allocs[i]->node);
        struct newer_run *run =
            node && node->agent ? newer_run_find(controller, node, first->job_id, first->attempt) : NULL;
        kept[i] = run != NULL;
        if (!run && i && node && node->agent && !first->state->control->awaits_nodes)
            continue;
        if (!run || !run->state || run->state->node_index != i || run->state->control->stop)
            return false;
        const Allocation *own = run->state->allocation;
        if (own->spec->uid != claim->spec->uid || own->job->n_node_allocs != claim->job->n_node_allocs ||
            !streq(own->job->node_allocs[0]->node, claim->job->node_allocs[0]->node))
            return false;
        VEC_PUSH(witnesses, run);
    }
    return witnesses->count && witnesses->items[0] == first;
}

static bool fits_nodes(const struct cluster *cluster, const Job *record)
{
    SCOPED(alloc, alloc);
    if (!cluster_find_partition(cluster, record->partition) || !*record->partition ||
        alloc_from_node_allocs(cluster, record->node_allocs, record->n_node_allocs, "", &alloc))
        return false;
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        const NodeAlloc *node_alloc = record->node_allocs[i];
        const struct node *node = &cluster->nodes.items[alloc.placement.items[i].node];
        if (node_alloc->ended || !node_alloc->n_cpus || node_alloc->n_cpus != alloc.placement.items[i].pool.cpu_count ||
            node_alloc->tasks > cluster->settings.max_tasks_per_node || node_alloc->n_gpus > node->gpu_count ||
            node_alloc->n_counted > cluster->counted_kinds.count)
            return false;
    }
    return true;
}

static bool are_below(const uint32_t *indexes, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (indexes[i] >= limit)
            return false;
    return count <= limit;
}

static bool fits_job(const Step *step, const Job *record)
{
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        const StepAlloc *part = step->node_allocs[i];
        if (part->node_index == NODE_GIVEN_BACK && record->n_given_back)
            continue;
        if (part->node_index >= record->n_node_allocs)
            return false;
        const NodeAlloc *node_alloc = record->node_allocs[part->node_index];
        if (!are_below(part->cpu_list, part->n_cpu_list, node_alloc->n_cpus) || part->cpus > node_alloc->n_cpus ||
            !are_below(part->gpus, part->n_gpus, node_alloc->n_gpus) ||
            (part->n_slices && part->n_slices != part->n_gpus) ||
            (part->n_counted && part->n_counted != node_alloc->n_counted))
            return false;
    }
    return step->n_node_allocs && step->job_id == record->id && step->attempt == record->attempt;
}

static bool has_step(Step *const *steps, size_t count, uint32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i]->id == id)
            return true;
    return false;
}

/* `step` is a heap record, which this takes over. Its nodes' numbers may be from before the job gave some back. */
static void take_step(struct controller *controller, struct job *job, const struct witnesses *witnesses, Step *step)
{
    for (size_t i = 0; job->record->n_given_back && i < step->n_node_allocs; i++) {
        int index = job_index_of_node(job, step->node_allocs[i]->node);
        step->node_allocs[i]->node_index = index < 0 ? NODE_GIVEN_BACK : (uint32_t)index;
    }
    if (!fits_job(step, job->record)) {
        record_free(step);
        return;
    }

    step->end_time = 0;
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        StepAlloc *part = step->node_allocs[i];
        const RunState *there = part->node_index == NODE_GIVEN_BACK ? NULL : witnesses->items[part->node_index]->state;
        part->ended = !there || !has_step(there->steps, there->n_steps, step->id);
    }
    step_add(controller, job, step);
}

static void take_steps(struct controller *controller, struct job *job, const struct witnesses *witnesses)
{
    VEC_EACH (witness, witnesses) {
        const RunState *state = (*witness)->state;
        job->record->next_step = MAX(job->record->next_step, state->next_step);
        for (size_t i = 0; i < MIN(state->n_steps, controller->cluster->settings.max_step_count); i++)
            if (!has_step(job->run->steps.items, job->run->steps.count, state->steps[i]->id))
                take_step(controller, job, witnesses, record_clone(state->steps[i]));
    }
}

/* A heap record. The time that it has spent suspended is not known, and so counts as part of its limit. */
static Job *make_record(const struct controller *controller, const RunState *state)
{
    Job *record = record_new(&job__descriptor);
    Job *launched = record_clone(state->allocation->job);
    int64_t now = now_s(controller);
    for (size_t i = 0; i < job__descriptor.n_fields; i++)
        if (is_kept(&job__descriptor.fields[i]))
            record_swap_field(record, launched, &job__descriptor.fields[i]);
    record_free(launched);
    record->start_time = MAX(1, MIN(record->start_time, now));
    record->submit_time = MAX(1, MIN(record->submit_time, record->start_time));
    record->eligible_time = MAX(record->submit_time, MIN(record->eligible_time, record->start_time));
    record->start_fraction_ms %= 1000;
    record->adopted = true;
    record->had_interactive = true;

    record->suspend_time = state->control->suspended ? now : 0;
    int64_t start_ms = record->start_time * 1000 + record->start_fraction_ms;
    record->time_limit_min = UNLIMITED;
    if (state->control->end_ms > start_ms)
        record->time_limit_min =
            (uint32_t)MIN(divide_up((uint64_t)(state->control->end_ms - start_ms), MS_IN_MINUTE), UNLIMITED);
    return record;
}

/* A job that the backup lacks, as if it waited. Its script was lost with the newer state. So was the rest of its
 * array, so a task is a submission by itself. NULL until its user's name is known. */
static struct job *add_job(struct controller *controller, const Allocation *claim)
{
    struct name_inquiry names = {0};
    name_inquiry_begin(controller->users, &names);
    const char *user = user_cache_name(controller->users, claim->spec->uid);
    name_inquiry_end(controller->users, &names);
    if (!name_inquiry_is_answered(&names))
        return NULL;
    Job *record = record_new(&job__descriptor);
    uint32_t array_id = claim->job->array_id;
    record->id = claim->job->id;
    if (array_id > restore_record(controller)->last_saved_id && array_id <= record->id &&
        record->id - array_id <= LARGEST_ARRAY_INDEX) {
        record->array_id = array_id;
        record->array_task = claim->job->array_task;
    }
    JobSpec *spec = record_clone(claim->spec);
    record_set_text(&spec->user, user);
    spec->array_count = record->array_id ? 1 : 0;
    spec->array_throttle = spec->het_size = 0;
    spec->requeue = CHOICE__NO;
    struct job *job = submission_fill(submission_new(record->id, 1), 0, record, spec_new(spec));
    submission_add(controller, job->submission);
    spec_store(controller, job->spec);
    return job;
}

static bool may_take_id(const struct controller *controller, const struct job *job, const Allocation *claim)
{
    const Recovery *recovery = restore_record(controller);
    struct error unused;
    if (!job)
        return claim->job->id > recovery->last_saved_id && claim->job->id < recovery->first_new_id &&
               (unsigned)claim->spec->kind <= JOB_KIND__SALLOC && job_fields_check_sizes(claim->spec, &unused);
    if (job->run || job->record->id > recovery->last_saved_id || job->spec->record->uid != claim->spec->uid)
        return false;
    return claim->job->attempt >= job->record->attempt + job_is_over(job->record);
}

void adoption_try(struct controller *controller, const struct newer_run *first)
{
    SCOPED(witnesses, witnesses);
    const Allocation *claim = first->state->allocation;
    SCOPED(arena, arena);
    bool *kept = ARENA_NEW(&arena, bool, claim->job->n_node_allocs);
    struct job *job = job_find(controller, first->job_id);
    if (!may_take_id(controller, job, claim) || !gather(controller, first, &witnesses, kept) ||
        !fits_nodes(controller->cluster, claim->job))
        return;
    if (!job)
        job = add_job(controller, claim);
    if (!job)
        return;

    Job *record = make_record(controller, first->state);
    holdings_record_given_back(record, kept, record->start_time); /* no node vouches for a later time */
    record->array_id = job->record->array_id;
    record->array_task = job->record->array_task;
    record->het_id = job->record->het_id;
    record->het_size = job->record->het_size;
    record->association = job->record->association;
    record->qos_id = job->record->qos_id;
    enum job_event event = first->state->control->suspended ? JOB_FOUND_SUSPENDED : JOB_FOUND_RUNNING;
    job_apply(controller, job, &(struct job_change){.event = event, .found = record});
    if (record->n_given_back) { /* which prices it afresh */
        holdings_let_go(controller, job);
        holdings_take_back(controller, job);
    }
    take_steps(controller, job, &witnesses);
    job_review_soon(controller, job);
    notice_add(controller, "job %u of %s started after the backup was made, and goes on", record->id,
               job->spec->record->user);
    if (!record->het_id && job_is_follower(claim->job))
        notice_add(controller, "job %u was a component of job %u, and no longer ends with it; cancel it then",
                   record->id, claim->job->het_id);

    /* None of the reports that were kept is of an end on a node, so the record stays. */
    for (size_t i = 0; i < witnesses.count; i++) {
        VEC_EACH (report, &witnesses.items[i]->reports)
            job_take_report(controller, job, i, *report);
        newer_run_drop(controller, node_of_job(controller, job, i), witnesses.items[i]);
    }
}
