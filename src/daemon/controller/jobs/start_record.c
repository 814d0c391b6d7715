#include "daemon/controller/jobs/start_record.h"

#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/batch_host.h"
#include "daemon/controller/jobs/channels.h"
#include "daemon/controller/jobs/qos_choices.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/relays.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/explain/explain.h"
#include "lib/model/tenancy.h"

/* So that `berth why` can still say what kept it from better GPUs or cores when those jobs have gone. */
static void note_neighbours(const struct controller *controller, NodeAlloc *node_alloc)
{
    enum { MAX_NEIGHBOURS = 16 };
    int index = cluster_find_node(controller->cluster, node_alloc->node);
    const struct job_set *jobs = &node_at(controller, index)->jobs;
    if (!jobs->count || !node_alloc_could_be_better(&controller->cluster->nodes.items[index], node_alloc))
        return;
    if (controller->cluster->settings.private_data & PRIVATE_JOBS) {
        RECORD_APPEND(node_alloc, neighbours, 0);
        return;
    }
    for (size_t i = 0; i < MIN(jobs->count, MAX_NEIGHBOURS); i++)
        RECORD_APPEND(node_alloc, neighbours, jobs->items[i]->record->id);
    sort(node_alloc->neighbours, node_alloc->n_neighbours, sizeof(uint32_t), compare_u32);
}

/* What the scheduler has decided, apart from the nodes. */
static void record_terms(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    const struct alloc *alloc = job->sched.alloc;
    const struct shape *shape = alloc->shape;
    const Reservation *reservation = reservation_find(controller, job->spec->record->reservation);
    SCOPED(tres_list, tres);
    alloc_list_tres(alloc, controller->cluster, &tres);
    record->priority = sched_priority(controller->sched, shape, &job->sched, spec_priority(job->spec->record));
    if (alloc->is_preempted) /* in the very pass that started it */
        record->time_limit_min = shape_request(shape)->time_limit_min;
    else if (alloc->end == NEVER)
        record->time_limit_min = UNLIMITED;
    else
        record->time_limit_min = (uint32_t)((alloc->end - alloc->start) / 60);
    record->mem_basis = shape_request(shape)->mem_basis;
    record->mem_mb = shape_request(shape)->mem_mb;
    record->cpus_per_task = shape_request(shape)->cpus_per_task;
    record->billing = tres_get(&tres, "billing");
    record->association = shape_assoc_policy(shape)->member->record->id;
    record->reservation_id = reservation ? reservation->id : 0;
    record->backfilled = alloc->backfilled;
    job_set_tenancy(record, shape_partition(shape), shape_request(shape));
}

/* What follows from the moment at which the job is launched. */
static void record_beginning(struct controller *controller, struct job *job, int64_t start_ms)
{
    Job *record = job->record;
    int64_t deadline = job->spec->record->deadline;
    record->start_time = start_ms / 1000;
    record->start_fraction_ms = (uint32_t)(start_ms % 1000);
    if (deadline)
        record->time_limit_min = (uint32_t)MIN(record->time_limit_min, MAX(1, (deadline - record->start_time) / 60));
    const char *head_host = node_host(controller, node_of_job(controller, job, 0));
    record_set_text(&record->head_host, text_or(head_host, relays_own_host(controller)));
}

void job_record_wake(struct controller *controller, struct job *job, int64_t start_ms)
{
    record_beginning(controller, job, start_ms);
    job->record->suspended_s = 0;
    if (job->record->suspend_time)
        job->record->suspend_time = job->record->start_time;
}

void job_record_start(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    int64_t start_ms = now_ms(controller);
    EACH_OF_HET (component, job)
        if (component != job && component->run)
            start_ms = component->record->start_time * 1000 + component->record->start_fraction_ms;
    record->reason = REASON__None;
    record_terms(controller, job);
    job_record_alloc(controller->cluster, job->sched.alloc, record);
    channels_choose(controller, job);
    batch_host_choose(controller->cluster, job->spec->record, record);
    for (size_t i = 0; i < record->n_node_allocs; i++)
        note_neighbours(controller, record->node_allocs[i]);
    record_beginning(controller, job, start_ms);
    record->preparing = *controller->cluster->settings.hooks.controller_prolog != '\0';
    job_settle_qos(controller, job);
}
