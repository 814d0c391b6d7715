#include "daemon/controller/queries/jobs.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/payloads.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/base/ranges.h"
#include "lib/model/filter.h"
#include "lib/sched/sched.h"
#include "lib/wire/job_list.h"

/* A long list goes in pages, so that it holds nothing else up and needs no memory to speak of. */
enum { PAGE = 256, MAX_LOOKED_AT = 2048 };

static bool is_hidden(const struct controller *controller, const struct job *job)
{
    const struct partition *partition =
        cluster_find_partition(controller->cluster, job_partition(job->record, job->spec->record));
    return partition && partition->hidden;
}

static void show_plan(const struct controller *controller, const struct job *job, Job *shown, struct words *nodes)
{
    int64_t start;
    const struct alloc *booking = sched_booking(&job->sched, &start);
    const Reservation *reservation = reservation_find(controller, job->spec->record->reservation);
    if (reservation && shown->reason == REASON__AwaitsReservation && reservation->start_time > now_s(controller))
        shown->expected_start = reservation->start_time;
    if (!booking || start == NEVER)
        return;
    shown->expected_start = start;
    VEC_EACH (part, &booking->placement)
        VEC_PUSH(nodes, controller->cluster->nodes.items[part->node].name);
    RECORD_BORROW(shown, expected_nodes, nodes);
}

/* Kept from one job to the next, since many may wait alike. */
struct detail {
    const struct shape *shape;
    struct buf text;
    bool hides_nodes;
};

static void detail_done(struct detail *detail)
{
    buf_done(&detail->text);
}

/* After Slurm's "UnavailableNodes:". */
static const char *name_gpus_out(const struct controller *controller, const struct shape *shape, struct detail *detail)
{
    enum { MAX_NAMED = 8 };
    const struct partition *partition = shape_partition(shape);
    if (detail->shape == shape)
        return buf_text(&detail->text);
    detail->shape = shape;
    buf_resize(&detail->text, 0);
    for (size_t i = 0, named = 0; i < partition->node_count && named < MAX_NAMED; i++) {
        const struct live_node *node = node_at(controller, partition->nodes[i]);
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
    struct pending_cause cause = sched_pending_cause(&job->sched);
    if (shown.state == JOB_STATE__PENDING) {
        shown.priority = job_priority(controller, job);
        if (cause.shape)
            shown.reason = cause.reason;
        show_plan(controller, job, &shown, &nodes);
    } else if (shown.state == JOB_STATE__RUNNING && !shown.configuring &&
               (shown.preparing || (*controller->cluster->settings.hooks.prolog && !job_is_ready(job)))) {
        shown.reason = REASON__Prolog;
    }
    if (cause.limit && shown.reason == REASON__OverLimit)
        shown.reason_name = (char *)cause.limit->reason;
    if (shown.reason == REASON__ReqNodeNotAvail && cause.lacks_gpus && !detail->hides_nodes)
        shown.reason_detail = (char *)name_gpus_out(controller, cause.shape, detail);
    if (shown.reason == REASON__ReqNodeNotAvail && cause.is_kept_out)
        shown.reason_detail = cause.by_maintenance ? "Reserved for maintenance" : "May be reserved for other job";
    shown.starting = job_is_starting(controller, job);
    if (!job->run)
        steps = false;
    job_list_add(list, &shown, job->spec->record, job->spec->id, steps ? job->run->steps.items : NULL,
                 steps ? job->run->steps.count : 0);
}

static bool is_listed(const struct call *call, const JobFilter *filter, const struct job *job, bool private,
                      bool skip_hidden)
{
    return filter_has_state_of(filter, job->record) && filter_matches(filter, job->record, job->spec->record) &&
           (!private || caller_may_see(call, job)) && !(skip_hidden && is_hidden(call->controller, job));
}

/* Keeps those that are to be listed. Returns the id to go on from, or 0. */
static uint32_t choose_page(const struct call *call, const JobFilter *filter, struct job_set *jobs)
{
    const ListJobs *request = call->message->list_jobs;
    bool skip_hidden = request->skip_hidden && !caller_is_operator(call);
    bool private = caller_is_kept_from(call, PRIVATE_JOBS);
    size_t kept = 0, looked = 0;
    while (looked < jobs->count && !(request->paged && (kept == PAGE || looked == MAX_LOOKED_AT))) {
        struct job *job = jobs->items[looked++];
        if (is_listed(call, filter, job, private, skip_hidden))
            jobs->items[kept++] = job;
    }
    uint32_t next = looked < jobs->count ? jobs->items[looked]->record->id : 0;
    jobs->count = kept;
    return next;
}

/* Whether there is a job with this id, of which the caller may see the part that was named. */
static bool is_visible(const struct call *call, uint32_t id, const struct job_set *named)
{
    const struct job *first = job_find(call->controller, id);
    VEC_EACH (job, named)
        if (caller_may_see(call, *job))
            return true;
    return first && !named->count && caller_may_see(call, first);
}

static const JobFilter *filter_of(const struct call *call)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    return call->message->list_jobs->filter ? call->message->list_jobs->filter : &everything;
}

bool authorize_list_jobs(const struct call *call)
{
    return caller_may_list_jobs(call, filter_of(call));
}

bool validate_list_jobs(const struct call *call)
{
    return filter_check_nodes(filter_of(call), call->controller->cluster, call->err);
}

bool handle_list_jobs(const struct call *call)
{
    struct controller *controller = call->controller;
    const ListJobs *request = call->message->list_jobs;
    const JobFilter *filter = filter_of(call);
    if (request->plan && !request->from) {
        sched_want_plan(controller->sched, now_s(controller));
        if (queue_awaits_pass(controller)) {
            call_park(call, NEWS_OF_PASS);
            return true;
        }
    }

    SCOPED(job_set, jobs);
    jobs_named_or_all_from(controller, filter, request->from ? request->from->job_id : 0,
                           request->paged ? MAX_LOOKED_AT + 1 : SIZE_MAX, &jobs);
    if (filter->n_jobs == 1 && !request->from && !is_visible(call, filter->jobs[0]->id, &jobs))
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);

    SCOPED(job_list, list);
    SCOPED(detail, detail);
    detail.hides_nodes = caller_is_kept_from(call, PRIVATE_NODES);
    list = (struct job_list){peer_outbox(controller, call->peer), controller->cluster->settings.name,
                             .last_spec_id = request->from ? request->from->spec_id : 0,
                             call->caller->is_confined ? ANONYMOUS_UID : call->caller->uid, caller_level(call)};
    uint32_t next = choose_page(call, filter, &jobs);
    if (next)
        job_list_mark(&list, next, jobs.count ? jobs.items[jobs.count - 1]->spec->id : list.last_spec_id, 0);
    VEC_EACH (job, &jobs)
        add_job(controller, &list, *job, request->steps, &detail);
    job_list_end(&list);
    return true;
}

bool authorize_get_script(const struct call *call)
{
    const struct job *job = job_find(call->controller, call->message->get_script->id);
    if (!job)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_owns(call, job) && !caller_oversees(call, job))
        return caller_refuse_job(call, job, call->err);
    return true;
}

bool handle_get_script(const struct call *call)
{
    const struct job *job = job_find(call->controller, call->message->get_script->id);
    const Payload *payload;
    enum payload_state state = payload_find(call->controller, job->submission, &payload, call->err);
    if (state == PAYLOAD_BEING_READ)
        return call_await_read(call, NEWS_OF_PAYLOAD(job->submission->id));
    if (state == PAYLOAD_UNREADABLE)
        return false;
    if (!payload)
        return FAIL(call->err, "Job script not specified");
    call_answer(call, MESSAGE(SCRIPT, script, payload->script));
    return true;
}
