/* Why a job waits or runs where it does. The commands explain one that has ended, from the history. */
#include "daemon/controller/restore/recovery.h"
#include "lib/explain/explain.h"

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
    return job ? !peer_may_see(call->controller, call->peer, job)
               : peer_is_kept_from(call->controller, call->peer, PRIVATE_JOBS);
}

static void describe_outage(const void *context, uint32_t index, int gpu, struct buf *out)
{
    SCOPED(arena, arena);
    const struct controller *controller = ((const struct call *)context)->controller;
    NodeStatus status = node_status_now(controller, index);
    if (gpu >= 0) {
        struct gpu_condition condition =
            gpu_condition(controller, index, &controller->cluster->nodes.items[index].gpus[gpu], &arena);
        buf_printf(out, "%s (%s)", record_enum_name(&gpu_info__state__descriptor, (int)condition.state),
                   condition.reason);
    } else if (status.down || status.drain) {
        buf_printf(out, "%s (%s)", status.down ? "down" : "drained", text_or(status.reason, "no reason was given"));
    } else if (controller->nodes[index]->newer.count) {
        buf_printf(out, "running job %u, which started after the backup that the cluster was restored from",
                   controller->nodes[index]->newer.items[0]->job_id);
    } else if (controller->nodes[index]->stale.count || stuck_holds_node(controller->nodes[index])) {
        buf_puts(out, "not yet clear of a job that is over");
    } else {
        buf_puts(out, node_is_future(controller, index) ? "not there yet (State=FUTURE)" : "not answering");
    }
}

static bool may_use(const void *context, const JobSpec *spec, const struct partition *partition)
{
    struct error unused;
    return partition_admits(((const struct call *)context)->controller, spec, partition, &unused);
}

static void list_namesakes(const struct controller *controller, const struct job *job, struct numbers *ids)
{
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    VEC_EACH (other, &jobs)
        if (singleton_waits_for(job, *other))
            VEC_PUSH(ids, (*other)->record->id);
}

static void explain_condition(const struct call *call, const struct job *job, const Condition *condition,
                              Explanation *explanation)
{
    const struct controller *controller = call->controller;
    static const char *const events[] = {"start", "end", "succeed", "fail", "succeed in its matching task", "end"};
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    const struct job *target = job_find(controller, condition->job_id);
    if (condition->kind == CONDITION__KIND__singleton) {
        list_namesakes(controller, job, &ids);
        format_job_ids(&text, &ids);
        buf_puts(&text, " of the same name");
    } else {
        VEC_PUSH(&ids, condition->job_id);
        buf_printf(&text, condition->whole_array ? "all of array %u" : "job %u", condition->job_id);
    }
    buf_printf(&text, " must %s first", events[MIN((size_t)condition->kind, COUNT(events) - 1)]);
    if (condition->delay_min)
        buf_printf(&text, ", by %u minutes", condition->delay_min);
    if (condition->failed)
        buf_printf(&text, ", and now never can; `scontrol update JobId=%u Dependency=` lets this one go",
                   job->record->id);
    else if (target && !condition->whole_array && peer_may_see(controller, call->peer, target))
        buf_printf(&text, ", and is %s", state_name(job_shown_state(target->record)));
    explain_blocker(explanation, "dependency", &ids, "%s", text.data);
}

static void explain_throttle(const struct job *job, Explanation *explanation)
{
    SCOPED(numbers, ids);
    const struct family *family = job->family;
    if (!family->throttle || job->admitted || family->admitted < family->throttle)
        return;
    for (const struct job *task = family->jobs; task < family->jobs + family->count; task++)
        if (task->admitted || (task < job && task->record->state == JOB_STATE__PENDING &&
                               task->record->reason == REASON__JobArrayTaskLimit))
            VEC_PUSH(&ids, task->record->id);
    explain_blocker(explanation, "array_limit", &ids, "its array's limit of tasks at a time is %u, with %zu before it",
                    family->throttle, ids.count);
}

static void explain_delay(const struct controller *controller, const struct job *job, Explanation *explanation)
{
    SCOPED(buf, text);
    const Job *record = job->record;
    if (record->not_before <= now_s(controller))
        return;
    format_moment(&text, record->not_before, now_s(controller));
    explain_blocker(explanation, "requeue_delay", NULL,
                    "its last %u runs each went back to the queue within a minute, so it waits until %s; "
                    "`scontrol release %u` ends the wait",
                    record->short_runs, text.data, record->id);
}

/* Returns whether other options on its command could make up for all of these. */
static bool explain_rules(const struct call *call, const struct job *job, Explanation *explanation)
{
    struct controller *controller = call->controller;
    SCOPED(buf, text);
    const Job *record = job->record;
    const JobSpec *spec = job->spec->record;
    if (record->hold == REASON__JobHeldUser && record->held_by_site && spec->rebuilt)
        explain_blocker(
            explanation, "hold", NULL,
            "it was held because %s; submit it again, or check it with `scontrol show job %u` and let it go "
            "with `scontrol release %u`",
            spec->admin_comment, record->id, record->id);
    else if (record->hold == REASON__JobHeldAdmin &&
             record->failed_prologs > controller->cluster->settings.max_failed_launches)
        explain_blocker(explanation, "hold", NULL,
                        "it was held after its prolog had failed %u times (MaxBatchRequeue); from an administrator, "
                        "`scontrol release %u` lets it go",
                        record->failed_prologs, record->id);
    else if (record->hold == REASON__JobHeldUser && record->held_by_site)
        explain_blocker(explanation, "hold", NULL, "it was held because %s; `scontrol release %u` lets it go",
                        text_or(record->restart_cause, "its exit code is in the site's RequeueExitHold"), record->id);
    else if (record->hold)
        explain_blocker(explanation, "hold", NULL, "%s holds it; %s`scontrol release %u` lets it go",
                        record->hold == REASON__JobHeldUser ? "its owner" : "an administrator",
                        record->hold == REASON__JobHeldUser ? "" : "from an administrator, ", record->id);
    for (size_t i = 0; i < record->n_conditions; i++)
        explain_condition(call, job, record->conditions[i], explanation);
    if (record->any_condition && record->n_conditions > 1)
        explain_detail(explanation, "any one of its dependencies will do");
    explain_throttle(job, explanation);
    if (record->reason == REASON__ClientAway)
        explain_blocker(explanation, "client", NULL,
                        "its srun or salloc has not come back since it lost touch with the controller");
    if (record->reason == REASON__Recovering)
        explain_blocker(explanation, "recovery", NULL, "the cluster has been restored from a backup, and %s",
                        controller->awaits_reports ? "a node that has yet to report may be running it"
                                                   : "a node is running it already");
    explain_delay(controller, job, explanation);
    explain_access(controller, job, explanation);
    bool changeable = !explanation->n_blockers;
    if (spec->begin_time > now_s(controller)) {
        format_moment(&text, spec->begin_time, now_s(controller));
        explain_blocker(explanation, "begin_time", NULL, "it asked not to start before %s", text.data);
    }
    buf_resize(&text, 0);
    spec_describe_bar(job->spec, &text);
    if (text.size && spec_bar(job->spec) != REASON__OverLimit)
        explain_blocker(explanation, "partition", NULL, "%s", text.data);
    return changeable;
}

static void explain_pending(const struct call *call, const struct job *job, Explanation *explanation)
{
    SCOPED(buf, asked);
    struct controller *controller = call->controller;
    bool brief = call->message->explain->brief;
    struct sched_job as_queued = job->sched;
    as_queued.ages_since = as_queued.ages_since ? as_queued.ages_since : now_s(controller);
    struct inquiry inquiry = {
        .sched = controller->sched,
        .now = now_s(controller),
        .id = job->record->id,
        .priority = spec_priority(job->spec->record),
        .spec = job->spec->record,
        .job = &as_queued,
        .shapes = job->spec->shapes.items,
        .shape_count = job->spec->shapes.count,
        .context = call,
        .find_job = find_job,
        .describe_outage = describe_outage,
        .may_use = may_use,
        .is_private = is_private,
        .hides_reservations = peer_is_kept_from(controller, call->peer, PRIVATE_RESERVATIONS),
        .hides_nodes = peer_is_kept_from(controller, call->peer, PRIVATE_NODES),
    };
    format_totals(&asked, job_asked(job->record));
    explain_detail(explanation, "it asks for %s%s in partition %s", asked.data,
                   job->spec->record->exclusive ? ", with no other job on its nodes (--exclusive)," : "",
                   job->spec->record->partition);
    if (*job->record->restart_cause)
        explain_detail(explanation, "it was requeued: %s", job->record->restart_cause);
    bool changeable = explain_rules(call, job, explanation);
    if (inquiry.shape_count)
        explain_waiting(&inquiry, explanation);
    explain_rank(call, job, explanation);
    if (sched_is_queued(&job->sched)) {
        struct pending_cause cause = sched_pending_cause(&job->sched);
        record_set_text(&explanation->reason,
                        cause.reason == REASON__OverLimit ? cause.limit->reason : reason_name(cause.reason));
        if (!brief)
            explain_start(&inquiry, explanation);
    }
    if (changeable && inquiry.shape_count && !brief)
        explain_changes(&inquiry, explanation);
    explain_sum_up(explanation);
    explain_hide_private(&inquiry, explanation);
}

static uint32_t find_latest(const struct controller *controller, uid_t uid)
{
    for (size_t i = controller->families.count; i--;) {
        const struct family *family = controller->families.items[i].family;
        if (family && family->jobs->spec->record->uid == uid)
            return family->id;
    }
    return 0;
}

/* Of an array, the first task that waits, or else the first that runs. */
static const struct job *choose(const struct controller *controller, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    const struct job *running = NULL;
    jobs_named(controller, ref, &jobs);
    VEC_EACH (job, &jobs) {
        if ((*job)->record->state == JOB_STATE__PENDING)
            return *job;
        running = !running && job_is_active((*job)->record) ? *job : running;
    }
    return running;
}

bool handle_explain(const struct call *call)
{
    struct controller *controller = call->controller;
    const Explain *request = call->message->explain;
    JobRef ref = request->job ? *request->job : (JobRef)JOB_REF__INIT;
    Explanation over = EXPLANATION__INIT;
    JobInfo info;
    if (!controller_is_resting(controller)) {
        sched_want_plan(controller->sched, now_s(controller));
        queue_advance(controller);
    }
    if (peer_is_kept_from(controller, call->peer, PRIVATE_JOBS) &&
        !peer_may_ask_about_jobs(call->controller, call->peer, NULL, call->err))
        return false;
    over.job_id = ref.id = ref.id ? ref.id : find_latest(controller, call->peer->uid);
    const struct job *job = choose(controller, &ref);
    job = job && peer_may_see(controller, call->peer, job) ? job : NULL;
    Explanation *explanation = job ? explanation_new(job->record, job->spec->record) : NULL;
    if (job && job->record->state == JOB_STATE__PENDING)
        explain_pending(call, job, explanation);
    else if (job && find_job(call, job->record->id, &info))
        explain_running(controller->cluster, &info, now_s(controller), explanation);
    peer_send(controller, call->peer, MESSAGE(EXPLANATION, explanation, explanation ? explanation : &over));
    record_free(explanation);
    return true;
}
