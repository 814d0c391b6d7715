#include "daemon/controller/queries/why.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/nodes/stuck.h"
#include "daemon/controller/queries/why_het.h"
#include "daemon/controller/queries/why_kept_back.h"
#include "daemon/controller/queries/why_power.h"
#include "daemon/controller/queries/why_rank.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/specs.h"
#include "lib/explain/explain.h"
#include "lib/model/job_state.h"
#include "lib/model/tenancy.h"
#include "lib/wire/channel.h"

/* The context of each of these is the call. */
static bool find_job(const void *context, uint32_t id, JobInfo *info)
{
    const struct job *job = job_find(((const struct call *)context)->controller, id);
    job_info__init(info);
    info->job = job ? job->record : NULL;
    info->spec = job ? job->spec->record : NULL;
    return job;
}

static bool is_private(const void *context, uint32_t id)
{
    const struct call *call = context;
    const struct job *job = job_find(call->controller, id);
    return job ? !caller_may_see(call, job) : caller_is_kept_from(call, PRIVATE_JOBS);
}

static void describe_outage(const void *context, uint32_t index, int gpu, struct buf *out)
{
    SCOPED(arena, arena);
    const struct controller *controller = ((const struct call *)context)->controller;
    const struct live_node *node = node_at(controller, index);
    NodeStatus status = node_shown_status(controller, node);
    if (gpu >= 0) {
        struct gpu_condition condition =
            gpu_condition(controller, node, &controller->cluster->nodes.items[index].gpus[gpu], &arena);
        buf_printf(out, "%s (%s)", record_enum_name(&gpu_info__state__descriptor, (int)condition.state),
                   condition.reason);
    } else if (status.down || status.drain) {
        buf_printf(out, "%s (%s)", status.down ? "down" : "drained", text_or(status.reason, "no reason was given"));
    } else if (node_describe_power(controller, node)) {
        buf_puts(out, node_describe_power(controller, node));
    } else if (newer_runs_on(controller, node)->count) {
        buf_printf(out, "running job %u, which started after the backup that the cluster was restored from",
                   newer_runs_on(controller, node)->items[0]->job_id);
    } else if (node->stale.count || stuck_holds_node(node)) {
        buf_puts(out, "not yet clear of a job that is over");
    } else {
        buf_puts(out, node_is_future(controller, node) ? "not there yet (State=FUTURE)" : "not answering");
    }
}

static bool may_use(const void *context, const JobSpec *spec, const struct partition *partition)
{
    const struct call *call = context;
    struct error unused;
    struct name_inquiry names = {.since_us = call->names->since_us};
    name_inquiry_begin(call->controller->users, &names);
    bool is_admitted = partition_admits(call->controller, spec, partition, &unused);
    name_inquiry_end(call->controller->users, &names);
    return is_admitted;
}

/* Only a job's owner waits to hear which other partitions would take it. Others are told of those that are known to. */
static bool awaits_groups(const struct call *call, const struct job *job)
{
    struct error unused;
    if (job_phase(job->record) == JOB_PENDING && caller_owns(call, job))
        VEC_EACH (partition, &call->controller->cluster->partitions)
            partition_admits(call->controller, job->spec->record, partition, &unused);
    return call->names->awaited;
}

enum stage { BLOCKERS, START, CHANGES };

/* On a large cluster each stage may take a turn of the loop. */
struct explaining {
    struct errand errand;
    uint32_t job_id;
    int64_t spec_id;
    enum stage stage;
    bool is_changeable;
    Explanation *explanation;
};

/* `as_queued` is filled in, and must last as long as the result. */
static struct inquiry inquiry_about(const struct call *call, const struct job *job, struct sched_job *as_queued)
{
    struct controller *controller = call->controller;
    *as_queued = job->sched;
    as_queued->ages_since = as_queued->ages_since ? as_queued->ages_since : now_s(controller);
    return (struct inquiry){
        .sched = controller->sched,
        .now = now_s(controller),
        .id = job->record->id,
        .priority = spec_priority(job->spec->record),
        .spec = job->spec->record,
        .job = as_queued,
        .shapes = job->spec->shapes.items,
        .shape_count = job->spec->shapes.count,
        .context = call,
        .find_job = find_job,
        .describe_outage = describe_outage,
        .may_use = may_use,
        .is_private = is_private,
        .hides_reservations = caller_is_kept_from(call, PRIVATE_RESERVATIONS),
        .hides_nodes = caller_is_kept_from(call, PRIVATE_NODES),
    };
}

/* Returns whether a change to its request could start it. */
static bool explain_request(const struct call *call, const struct job *job, Explanation *explanation)
{
    SCOPED(buf, asked);
    if (job->record->het_id) {
        explain_het_kept_back(call, job, explanation);
        return false;
    }
    format_totals(&asked, job_asked(job->record));
    explain_detail(explanation, "it asks for %s%s in partition %s", asked.data,
                   spec_wants_whole_nodes(job->spec->record) ? ", with no other job on its nodes (--exclusive)," : "",
                   job->spec->record->partition);
    if (*job->record->restart_cause)
        explain_detail(explanation, "it was requeued: %s", job->record->restart_cause);
    return explain_kept_back(call, job, explanation);
}

/* Returns what explain_request() does. */
static bool explain_blockers(const struct inquiry *inquiry, const struct job *job, Explanation *explanation)
{
    const struct call *call = inquiry->context;
    bool is_changeable = explain_request(call, job, explanation);
    if (inquiry->shape_count)
        explain_waiting(inquiry, explanation);
    explain_rank(call, job, explanation);
    if (sched_is_queued(&job->sched)) {
        struct pending_cause cause = sched_pending_cause(&job->sched);
        record_set_text(&explanation->reason,
                        cause.reason == REASON__OverLimit ? cause.limit->reason : reason_name(cause.reason));
    }
    return is_changeable;
}

static void explain_pending(const struct call *call, const struct job *job, struct explaining *explaining)
{
    struct sched_job as_queued;
    struct inquiry inquiry = inquiry_about(call, job, &as_queued);
    struct shape *whole = job->record->het_id ? het_get_shape_of(call->controller, job, &(struct error){0}) : NULL;
    if (job->record->het_id) {
        inquiry.priority = het_priority(job);
        inquiry.shapes = &whole;
        inquiry.shape_count = whole != NULL;
    }
    Explanation *explanation = explaining->explanation;
    enum stage last = call->message->explain->brief ? BLOCKERS : CHANGES;
    do {
        if (explaining->stage == BLOCKERS)
            explaining->is_changeable = explain_blockers(&inquiry, job, explanation);
        else if (explaining->stage == START && sched_is_queued(&job->sched))
            explain_start(&inquiry, explanation);
        else if (explaining->stage == CHANGES && explaining->is_changeable && inquiry.shape_count)
            explain_changes(&inquiry, explanation);
    } while (++explaining->stage <= last && hold_has_time(call->controller));
    if (whole)
        sched_put_shape(call->controller->sched, whole);

    if (explaining->stage <= last) {
        call_await_turn(call);
        return;
    }
    explain_sum_up(explanation);
    explain_hide_private(&inquiry, explanation);
    call_answer(call, MESSAGE(EXPLANATION, explanation, explanation));
}

static void release(UNUSED struct controller *controller, struct errand *errand)
{
    struct explaining *explaining = CONTAINER_OF(errand, struct explaining, errand);
    record_free(explaining->explanation);
    free(explaining);
}

static struct explaining *begin_explaining(const struct call *call, const struct job *job)
{
    struct explaining *explaining = xcalloc(1, sizeof(*explaining));
    *explaining = (struct explaining){
        .errand = {.release = release},
        .job_id = job->record->id,
        .spec_id = job->spec->id,
        .explanation = explanation_new(job->record, job->spec->record),
    };
    if (job->record->het_id) /* it is about the whole */
        explaining->explanation->job[strcspn(explaining->explanation->job, "+")] = '\0';
    call->peer->errand = &explaining->errand;
    return explaining;
}

/* False, having dropped what was done, if the job has started or been changed meanwhile. */
static bool go_on_explaining(const struct call *call)
{
    struct explaining *explaining = CONTAINER_OF(call->peer->errand, struct explaining, errand);
    const struct job *job = job_find(call->controller, explaining->job_id);
    if (job && job_phase(job->record) == JOB_PENDING && job->spec->id == explaining->spec_id) {
        explain_pending(call, job, explaining);
        return true;
    }
    errand_end(call->controller, call->peer);
    return false;
}

/* 0 if the caller has none in memory. */
static uint32_t find_latest(const struct call *call)
{
    const struct submission *latest = submission_find_newest(call->controller, call->caller->uid, 0);
    return latest ? latest->id : 0;
}

/* Of an array, the first task that waits, or else the first that runs. The first component speaks for a heterogeneous
 * job that waits. */
static const struct job *choose(const struct controller *controller, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    const struct job *running = NULL;
    jobs_named(controller, ref, &jobs);
    VEC_EACH (job, &jobs) {
        if ((*job)->record->state == JOB_STATE__PENDING && job_leader(*job)->record->state == JOB_STATE__PENDING)
            return job_leader(*job);
        if (!running && job_is_active((*job)->record))
            running = *job;
    }
    return running;
}

bool authorize_explain(const struct call *call)
{
    return caller_may_list_jobs(call, NULL);
}

bool handle_explain(const struct call *call)
{
    struct controller *controller = call->controller;
    const Explain *request = call->message->explain;
    JobRef ref = request->job ? *request->job : (JobRef)JOB_REF__INIT;
    if (call->peer->errand && go_on_explaining(call))
        return true;
    if (queue_awaits_pass(controller)) {
        call_park(call, NEWS_OF_PASS);
        return true;
    }
    if (!ref.id)
        ref.id = find_latest(call);
    const struct job *job = choose(controller, &ref);
    if (!job || !caller_may_see(call, job)) {
        Explanation only_id = EXPLANATION__INIT;
        only_id.job_id = ref.id;
        call_answer(call, MESSAGE(EXPLANATION, explanation, &only_id));
        return true;
    }
    if (awaits_groups(call, job))
        return false;
    if (job_phase(job->record) == JOB_PENDING) {
        explain_pending(call, job, begin_explaining(call, job));
        return true;
    }
    Explanation *explanation = explanation_new(job->record, job->spec->record);
    JobInfo info;
    if (job->record->configuring)
        explain_waking(call, job, explanation);
    if (find_job(call, job->record->id, &info))
        explain_running(controller->cluster, &info, now_s(controller), explanation);
    explain_het_running(job, explanation);
    call_answer(call, MESSAGE(EXPLANATION, explanation, explanation));
    record_free(explanation);
    return true;
}
