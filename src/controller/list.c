/* Questions about jobs. */
#include "base/ranges.h"
#include "controller/internal.h"
#include "proto/job_list.h"

static int by_id(const void *a, const void *b)
{
    return COMPARE((*(struct job *const *)a)->record->id, (*(struct job *const *)b)->record->id);
}

static bool is_hidden(const struct controller *controller, const struct job *job)
{
    const struct partition *partition =
        cluster_find_partition(controller->cluster, job_partition(job->record, job->spec->record));
    return partition && partition->hidden;
}

static bool in_state(const JobFilter *filter, const Job *record)
{
    return filter_has_state(filter, job_shown_state(record));
}

static void foresee(const struct controller *controller, const struct job *job, Job *shown, struct words *nodes)
{
    VEC_EACH (shape, &job->spec->shapes) {
        SCOPED(placement, placement);
        int64_t start;
        if ((*shape)->barred != REASON__None ||
            !sched_foresee(controller->sched, *shape, now_s(controller), &start, &placement) ||
            start >= (shown->expected_start ? shown->expected_start : NEVER))
            continue;
        shown->expected_start = MAX(start, sched_holds_out_until(&job->sched, *shape));
        nodes->count = 0;
        VEC_EACH (part, &placement)
            VEC_PUSH(nodes, controller->cluster->nodes.items[part->node].name);
    }
    RECORD_BORROW(shown, expected_nodes, nodes);
}

/* Kept from one job to the next, since many may wait alike. */
struct detail {
    const struct shape *shape;
    struct buf text;
};

static void detail_done(struct detail *detail)
{
    buf_done(&detail->text);
}

/* After Slurm's "UnavailableNodes:". */
static const char *name_gpus_out(const struct controller *controller, const struct shape *shape, struct detail *detail)
{
    enum { MOST_NAMED = 8 };
    const struct partition *partition = shape->demand.partition;
    if (detail->shape == shape)
        return buf_text(&detail->text);
    detail->shape = shape;
    buf_resize(&detail->text, 0);
    for (size_t i = 0, named = 0; i < partition->node_count && named < MOST_NAMED; i++) {
        const struct node_state *node = controller->nodes[partition->nodes[i]];
        SCOPED(numbers, gpus);
        EACH_BIT (gpu, node->gpus_out)
            VEC_PUSH(&gpus, (uint32_t)gpu);
        if (!gpus.count)
            continue;
        buf_printf(&detail->text, "%s%s:", named++ ? "+" : "UnavailableGPUs:", node->status->name);
        ranges_format(&detail->text, gpus.items, gpus.count);
    }
    return buf_text(&detail->text);
}

static void add_job(const struct controller *controller, struct job_list *list, const struct job *job, bool steps,
                    struct detail *detail)
{
    SCOPED(words, nodes);
    Job shown = *job->record;
    if (job->sched.ticket_count)
        shown.reason = sched_why(&job->sched);
    if (shown.reason == REASON__Resources || (shown.reason == REASON__GpuLinks && sched_is_first(&job->sched)))
        foresee(controller, job, &shown, &nodes);
    VEC_EACH (shape, &job->spec->shapes)
        if (shown.reason == REASON__ReqNodeNotAvail && (*shape)->lacks_gpus)
            shown.reason_detail = (char *)name_gpus_out(controller, *shape, detail);
    steps &= job->run != NULL;
    job_list_add(list, &shown, job->spec->record, job->spec->id, steps ? job->run->steps.items : NULL,
                 steps ? job->run->steps.count : 0);
}

bool handle_list_jobs(const struct call *call)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    struct controller *controller = call->controller;
    const ListJobs *request = call->message->list_jobs;
    const JobFilter *filter = request->filter ? request->filter : &everything;
    bool skip_hidden = request->skip_hidden && !peer_is_admin(controller, call->peer);
    queue_advance(controller);

    SCOPED(job_set, jobs);
    for (size_t i = 0; i < filter->n_jobs; i++)
        jobs_named(controller, filter->jobs[i], &jobs);
    VEC_SORT(&jobs, by_id);
    if (filter->n_jobs == 1 && !job_find(controller, filter->jobs[0]->id))
        return FAIL(call->err, NO_SUCH_JOB);
    if (!filter->n_jobs)
        jobs_all(controller, &jobs);

    SCOPED(job_list, list);
    SCOPED(detail, detail);
    list = (struct job_list){peer_outbox(controller, call->peer), controller->cluster->settings.name};
    VEC_EACH (job, &jobs)
        if ((job == jobs.items || job[-1] != *job) && in_state(filter, (*job)->record) &&
            filter_matches(filter, (*job)->record, (*job)->spec->record) &&
            !(skip_hidden && is_hidden(controller, *job)))
            add_job(controller, &list, *job, request->steps, &detail);
    job_list_end(&list);
    return true;
}

bool handle_list_history(const struct call *call)
{
    const struct controller_io *io = call->controller->io;
    io->answer_history(io->context, call->peer->connection, call->message->list_history,
                       call->controller->cluster->settings.name);
    return true;
}

bool handle_get_script(const struct call *call)
{
    SCOPED(arena, arena);
    const struct job *job = job_find(call->controller, call->message->get_script->id);
    if (!job)
        return FAIL(call->err, NO_SUCH_JOB);
    if (!peer_may_change(call->controller, call->peer, job))
        return REFUSE(call->err, ACCESS_DENIED, "the job belongs to %s", job->spec->record->user);
    const Payload *payload = family_payload(call->controller, job->family, &arena);
    if (!payload)
        return FAIL(call->err, "Job script not specified");
    peer_send(call->controller, call->peer, MESSAGE(SCRIPT, script, payload->script));
    return true;
}
