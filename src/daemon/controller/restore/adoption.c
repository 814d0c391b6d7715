/* Making a job of a run that started after the backup was made.
 *
 * All that is known of it is its nodes' word, which is checked as any input is. A job that rests on that word is never
 * launched, and lets its nodes speak for its owner only about the job itself. */
#include "daemon/controller/restore/recovery.h"

/* What is taken from the record that the job was launched with. */
#define KEPT_FIELDS                                                                                                    \
    "id,attempt,priority,submit_time,eligible_time,start_time,start_fraction_ms,partition,node_allocs,asked_nodes,"    \
    "asked_tasks,asked_cpus,asked_gpus,asked_mem_mb,mem_basis,mem_mb,billing,asked_billing,head_host,head_port"

enum { MS_IN_MINUTE = 60000 };

/* The run on each of the job's nodes, as the job's shares list them. */
struct witnesses {
    struct newer_run **items;
    size_t count, capacity;
};

static void witnesses_done(struct witnesses *witnesses)
{
    VEC_FREE(witnesses);
}

static bool gather(const struct controller *controller, const struct newer_run *first, struct witnesses *witnesses)
{
    const Allocation *claim = first->state->allocation;
    for (size_t i = 0; i < claim->job->n_node_allocs; i++) {
        const struct node_state *node = node_find(controller, claim->job->node_allocs[i]->node);
        struct newer_run *run = node && node->agent ? recovery_find_run(node, first->job_id, first->attempt) : NULL;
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
        alloc_take_shares(cluster, record->node_allocs, record->n_node_allocs, "", &alloc))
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

static void take_steps(struct controller *controller, struct job *job, const struct witnesses *witnesses)
{
    VEC_EACH (witness, witnesses) {
        const RunState *state = (*witness)->state;
        job->record->next_step = MAX(job->record->next_step, state->next_step);
        for (size_t i = 0; i < MIN(state->n_steps, controller->cluster->settings.max_step_count); i++) {
            if (!fits_job(state->steps[i], job->record) ||
                has_step(job->run->steps.items, job->run->steps.count, state->steps[i]->id))
                continue;
            Step *step = record_clone(state->steps[i]);
            step->end_time = 0;
            for (size_t j = 0; j < step->n_node_allocs; j++) {
                const RunState *there = witnesses->items[step->node_allocs[j]->node_index]->state;
                step->node_allocs[j]->ended = !has_step(there->steps, there->n_steps, step->id);
            }
            VEC_PUSH(&job->run->steps, step);
            batch_put_step(&controller->batch, step);
        }
    }
}

/* A heap record. The time that it has spent suspended is not known, and so counts as part of its limit. */
static Job *make_record(const struct controller *controller, const RunState *state)
{
    SCOPED(arena, arena);
    SCOPED(words, fields);
    Job *record = record_new(&job__descriptor), *launched = record_clone(state->allocation->job);
    int64_t now = now_s(controller);
    text_split(&arena, KEPT_FIELDS, ",", &fields);
    VEC_EACH (name, &fields)
        record_swap_field(record, launched, protobuf_c_message_descriptor_get_field_by_name(&job__descriptor, *name));
    record_free(launched);
    record->start_time = MAX(1, MIN(record->start_time, now));
    record->submit_time = MAX(1, MIN(record->submit_time, record->start_time));
    record->eligible_time = MAX(record->submit_time, MIN(record->eligible_time, record->start_time));
    record->start_fraction_ms %= 1000;
    record->adopted = true;
    record->had_interactive = true;
    record->state = state->control->suspended ? JOB_STATE__SUSPENDED : JOB_STATE__RUNNING;
    record->suspend_time = state->control->suspended ? now : 0;
    int64_t start_ms = record->start_time * 1000 + record->start_fraction_ms;
    record->time_limit_min = UNLIMITED;
    if (state->control->end_ms > start_ms)
        record->time_limit_min =
            (uint32_t)MIN(divide_up((uint64_t)(state->control->end_ms - start_ms), MS_IN_MINUTE), UNLIMITED);
    return record;
}

/* Its script was lost with the newer state. So was the rest of its array, so a task has a family to itself. */
static struct job *add_job(struct controller *controller, const Allocation *claim, Job *record)
{
    JobSpec *spec = record_clone(claim->spec);
    uint32_t array_id = claim->job->array_id;
    if (array_id > controller->recovery->last_saved_id && array_id <= record->id &&
        record->id - array_id <= LARGEST_ARRAY_INDEX) {
        record->array_id = array_id;
        record->array_task = claim->job->array_task;
    }
    record_set_text(&spec->user, directory_user(controller->directory, spec->uid));
    spec->array_count = record->array_id ? 1 : 0;
    spec->array_throttle = 0;
    spec->requeue = CHOICE__NO;
    struct job *job = family_add(controller, record->id, 1)->jobs;
    job->spec = spec_new(spec, ++controller->last.last_spec_id);
    batch_put_spec(&controller->batch, job->spec->id, spec);
    return job;
}

/* For a job that waited, or had ended, in the backup. */
static void clear_job(struct controller *controller, struct job *job, Job *successor)
{
    Job *past = job->record;
    if (job_is_over(past)) {
        batch_put_attempt(&controller->batch, past, job->spec->id, job->spec->record->uid);
        job_count_revived(controller, job);
    }
    sched_dequeue(controller->sched, &job->sched);
    successor->array_id = past->array_id;
    successor->array_task = past->array_task;
    successor->association = past->association;
    successor->qos_id = past->qos_id;
    record_free(past);
}

static bool may_take_id(const struct controller *controller, const struct job *job, const Allocation *claim)
{
    const Recovery *recovery = controller->recovery;
    struct error unused;
    if (!job)
        return claim->job->id > recovery->last_saved_id && claim->job->id < recovery->first_new_id &&
               (unsigned)claim->spec->kind <= JOB_KIND__SALLOC && spec_check_size(claim->spec, &unused);
    if (job->run || job->record->id > recovery->last_saved_id || job->spec->record->uid != claim->spec->uid)
        return false;
    return claim->job->attempt >= job->record->attempt + job_is_over(job->record);
}

bool adoption_try(struct controller *controller, const struct newer_run *first)
{
    SCOPED(witnesses, witnesses);
    const Allocation *claim = first->state->allocation;
    struct job *job = job_find(controller, first->job_id);
    if (!may_take_id(controller, job, claim) || !gather(controller, first, &witnesses) ||
        !fits_nodes(controller->cluster, claim->job))
        return false;

    Job *record = make_record(controller, first->state);
    if (job)
        clear_job(controller, job, record);
    else
        job = add_job(controller, claim, record);
    job->record = record;
    run_begin(controller, job);
    take_steps(controller, job, &witnesses);
    sched_take_in(controller, job, true);
    job_count(controller, job, true);
    job_announce(controller, job);
    job_review_soon(controller, job);
    controller_notice(controller, "job %u of %s started after the backup was made, and goes on", record->id,
                      job->spec->record->user);

    for (size_t node_index = 0; node_index < witnesses.count; node_index++) {
        VEC_EACH (report, &witnesses.items[node_index]->reports)
            share_take_report(controller, job, node_index, *report);
        recovery_drop_run(node_find(controller, record->node_allocs[node_index]->node), witnesses.items[node_index]);
    }
    return true;
}
