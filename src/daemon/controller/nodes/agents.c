/* What agents say: that they are there, and what has become of their jobs. */
#include "daemon/controller/machines/machines.h"
#include "daemon/controller/restore/recovery.h"
#include "lib/base/hostlist.h"
#include "lib/base/log.h"

enum { MAX_LAUNCHES_LOST = 3 };

struct job *node_find_run(struct controller *controller, const struct node_state *node, const Attempt *attempt,
                          size_t *node_index)
{
    struct job *job = job_find(controller, attempt->job_id);
    int index = job && job->run && job->record->attempt == attempt->number ? job_share_on(job, node->status->name) : -1;
    *node_index = (size_t)index;
    return index >= 0 && !job->record->node_allocs[index]->ended ? job : NULL;
}

/* The node's next job should not wait while this one's files are removed. */
static void send_forget(struct controller *controller, struct node_state *node, Attempt *attempt)
{
    Order *order = ORDER(FORGET, forget, &(Empty)EMPTY__INIT);
    order->attempt = attempt;
    peer_send_last(controller, node->agent, MESSAGE(ORDER, order, order));
}

void node_kill_stale(struct controller *controller, struct node_state *node, const Attempt *attempt)
{
    Control control = CONTROL__INIT;
    control.stop = JOB_STATE__CANCELLED;
    Order *order = ORDER(CONTROL, control, &control);
    order->attempt = (Attempt *)attempt;
    peer_send(controller, node->agent, MESSAGE(ORDER, order, order));
    VEC_PUSH(&node->stale, (Attempt){.job_id = attempt->job_id, .number = attempt->number});
}

void share_kill(struct controller *controller, const struct job *job, size_t node_index)
{
    struct node_state *node = node_find(controller, job->record->node_allocs[node_index]->node);
    Attempt attempt = attempt_of(job->record->id, job->record->attempt);
    if (!node || !node->agent)
        return;
    node_kill_stale(controller, node, &attempt);
    node_refresh(controller, node);
}

bool node_has_stale(const struct node_state *node, const Attempt *attempt)
{
    VEC_EACH (stale, &node->stale)
        if (stale->job_id == attempt->job_id && stale->number == attempt->number)
            return true;
    return false;
}

void node_drop_stale(struct controller *controller, struct node_state *node, const Attempt *attempt)
{
    size_t before = node->stale.count;
    for (size_t i = node->stale.count; i--;)
        if (node->stale.items[i].job_id == attempt->job_id && node->stale.items[i].number == attempt->number)
            VEC_SWAP_OUT(&node->stale, i);
    if (node->stale.count < before)
        node_refresh(controller, node);
}

static bool lists(const Register *enrol, uint32_t job_id, uint32_t attempt)
{
    for (size_t i = 0; i < enrol->n_attempts; i++)
        if (enrol->attempts[i]->job_id == job_id && enrol->attempts[i]->number == attempt)
            return true;
    return false;
}

void share_launch_again(struct controller *controller, struct job *job, size_t node_index)
{
    Report nothing = REPORT__INIT;
    if (job->record->preparing)
        return;
    if (job->record->completing) {
        /* Its script has not run, so even --no-requeue allows another try. */
        if (node_index == 0 && job->record->launch_failed && job->record->state == JOB_STATE__NODE_FAIL &&
            job->spec->record->kind == JOB_KIND__BATCH && !controller->closer)
            job->record->requeue_next = true;
        job_end_share(controller, job, node_index, &nothing);
        return;
    }
    /* Nothing is run from a record that is only a guess, unless a person has let it go since. */
    if (job->record->adopted || (job->spec->record->rebuilt && job->record->start_time < controller->started_at)) {
        job_lose_share(controller, job, node_index, true,
                       "its node has lost it, and its record is not whole enough to launch");
        return;
    }
    share_send(controller, job, node_index, true);
    steps_send(controller, job, node_index);
}

static void reconcile(struct controller *controller, struct node_state *node, const Register *enrol, bool rebooted)
{
    /* From the last, since a job that ends is replaced by the last. */
    for (size_t i = node->jobs.count; i--;) {
        struct job *job = node->jobs.items[i];
        size_t node_index = (size_t)job_share_on(job, enrol->node);
        job->run->serials[node_index] = 0;
        if (lists(enrol, job->record->id, job->record->attempt)) {
            share_send(controller, job, node_index, false);
            steps_send(controller, job, node_index);
        } else if (recovery_awaits(controller, node)) {
            recovery_lose_job(controller, job, node_index);
        } else if (rebooted) {
            SCOPED(arena, arena);
            job_lose_share(controller, job, node_index, true,
                           arena_printf(&arena, "its node %s was restarted", enrol->node));
        } else {
            share_launch_again(controller, job, node_index);
        }
    }
}

/* An agent with another state directory knows no more of the node's jobs than one that has been rebooted. */
static void take_up(struct controller *controller, struct node_state *node, const Register *enrol, bool has_moved)
{
    NodeStatus *status = node->status;
    bool new_boot = !streq(status->boot_id, enrol->boot_id), rebooted = new_boot && *status->boot_id;
    reconcile(controller, node, enrol, rebooted || has_moved);
    node_return(controller, node, rebooted);
    node->rebooted |= new_boot;
    if (!new_boot && streq(status->origin, enrol->origin))
        return;
    record_set_text(&status->boot_id, enrol->boot_id);
    record_set_text(&status->origin, enrol->origin);
    batch_put_node(&controller->batch, status);
}

/* Those that are not, or no longer, a job's share of the node. */
static void review_other_runs(struct controller *controller, struct node_state *node, const Register *enrol)
{
    for (size_t i = node->status->n_stuck; i--;) {
        Attempt attempt = attempt_of(node->status->stuck[i]->job_id, node->status->stuck[i]->attempt);
        if (!lists(enrol, attempt.job_id, attempt.number))
            stuck_forget(controller, node, &attempt);
    }
    for (size_t i = 0, node_alloc; i < enrol->n_attempts; i++) {
        const Attempt *attempt = enrol->attempts[i];
        if (node_find_run(controller, node, attempt, &node_alloc) || stuck_is_known(node, attempt))
            continue;
        if (recovery_claim_run(controller, node, attempt))
            continue;
        log_refusal("%s has run %u of job %u, which is over; what is left of it is killed", enrol->node,
                    attempt->number, attempt->job_id);
        node_kill_stale(controller, node, attempt);
    }
}

/* It is from a connection that the agent has given up, so its list of jobs may be out of date. */
static bool is_overtaken(const struct node_state *node, const Register *enrol)
{
    return enrol->sent_us && enrol->sent_us < node->enrolled_us && streq(node->status->boot_id, enrol->boot_id);
}

bool handle_enrol(const struct call *call)
{
    struct controller *controller = call->controller;
    const Register *enrol = call->message->enrol;
    struct node_state *node = node_find(controller, enrol->node);
    if (!node || call->peer->node)
        return FAIL(call->err, "there is no node %s in the config", enrol->node);
    if (!peer_may_run_node(call, enrol->node))
        return false;
    bool has_moved = *node->status->origin && !streq(node->status->origin, enrol->origin);
    if (node->agent && has_moved)
        return FAIL(call->err, "node %s is already being run from %s", enrol->node, node->status->origin);
    if (!has_moved && is_overtaken(node, enrol)) {
        frame_put_away(peer_outbox(controller, call->peer), "the node has enrolled since");
        return true;
    }
    node->enrolled_us = enrol->sent_us;
    node->reports_to_come = enrol->kept_reports;
    if (node->agent)
        node->agent->node = NULL;
    node_set_agent(controller, node, call->peer);
    node->agent_start_time = now_s(controller);
    node->stale.count = 0;
    recovery_forget_runs(node);
    if (recovery_awaits(controller, node))
        controller->chores.recovery = 0;
    call->peer->node = node;
    peer_send(controller, call->peer, EMPTY_MESSAGE(WELCOME, welcome));
    node_send_setup(controller, (size_t)cluster_find_node(controller->cluster, enrol->node));

    review_other_runs(controller, node, enrol);
    take_up(controller, node, enrol, has_moved);
    node_refresh(controller, node);
    errand_check_health(controller, (size_t)cluster_find_node(controller->cluster, enrol->node), true);
    peers_note_news(controller, 0);
    return true;
}

static void take_lost_launch(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    if (*report->node_fault)
        node_fail_launch(controller, job, node_index, report->node_fault, report->lacks_user);
    else if (++job->run->launches_lost > MAX_LAUNCHES_LOST)
        node_fail_launch(controller, job, node_index, "no supervisor will start; see the agent's log", false);
    else
        share_launch_again(controller, job, node_index);
}

/* The job is held, or it could drain one node after another. */
static void take_hook_failures(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    const char *failure = text_or(report->prolog_failure, report->epilog_failure);
    struct node_state *node = node_find(controller, job->record->node_allocs[node_index]->node);
    if (!*failure)
        return;
    log_line("job %u on %s: %s", job->record->id, node->status->name, failure);
    node_drain(controller, node, *report->prolog_failure ? "Prolog error" : "Epilog error");
    if (!*report->prolog_failure || !job_is_active(job->record))
        return;
    const struct settings *site = &controller->cluster->settings;
    job->record->prolog_failed = true;
    if (++job->record->failed_prologs > site->max_failed_launches)
        job->record->hold = REASON__JobHeldAdmin;
    else if (site->holds_on_prolog_failure)
        job_hold_for_site(job->record);
}

void share_take_report(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    switch (report->kind) {
    case REPORT__KIND__READY:
    case REPORT__KIND__PREPARED:
        job->run->ready[node_index] = !report->preparing;
        if (node_index == 0 && report->head_port) /* which need not be stored, since an agent repeats its reports */
            job->record->head_port = report->head_port;
        job_start_script_if_ready(controller, job);
        peers_note_news(controller, job->record->id);
        peers_note_news(controller, 0);
        break;
    case REPORT__KIND__STEP_ENDED:
        step_report_end(controller, job, node_index, report);
        break;
    case REPORT__KIND__STOPPING:
        job_take_usage(job, node_index, report);
        job_take_outcome(controller, job, node_index, report);
        break;
    case REPORT__KIND__NEVER_STARTED:
        if (!report->launch_case || report->serial >= job->run->serials[node_index]) /* else it has been answered */
            take_lost_launch(controller, job, node_index, report);
        break;
    case REPORT__KIND__JOB_ENDED:
        take_hook_failures(controller, job, node_index, report);
        job_take_usage(job, node_index, report);
        job->record->gpu_fault |= report->gpu_fault && job_is_active(job->record);
        if (*report->node_fault)
            node_fail_launch(controller, job, node_index, report->node_fault, report->lacks_user);
        else if (report->state == JOB_STATE__NODE_FAIL)
            job_lose_share(controller, job, node_index, true, report->failure);
        else
            job_end_share(controller, job, node_index, report);
        break;
    default:
        break;
    }
}

bool handle_report(const struct call *call)
{
    struct controller *controller = call->controller;
    struct node_state *node = call->peer->node;
    const Report *report = call->message->report;
    if (!report->attempt)
        return FAIL(call->err, "a report names no job");
    size_t node_index;
    struct job *job = node_find_run(controller, node, report->attempt, &node_index);
    if (job)
        share_take_report(controller, job, node_index, report);
    else
        recovery_take_report(controller, node, report);
    if (report->kind == REPORT__KIND__JOB_ENDED)
        send_forget(controller, node, report->attempt);
    if (report->kind == REPORT__KIND__JOB_ENDED && !*report->node_fault && !node->status->launch_fault)
        node->trial_wait_s = 0;
    if (report->kind == REPORT__KIND__JOB_ENDED || report->kind == REPORT__KIND__NEVER_STARTED) {
        node_drop_stale(controller, node, report->attempt);
        stuck_forget(controller, node, report->attempt);
    }
    bool was_last_kept = node->reports_to_come == 1;
    if (node->reports_to_come)
        node->reports_to_come--;
    if (controller->closer || node->is_leaving || was_last_kept)
        peers_note_news(controller, 0);
    return true;
}

bool handle_await_nodes(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, notes);
    if (!hostlist_expand(&arena, call->message->await_nodes, &names, call->err))
        return false;
    VEC_EACH (name, &names) {
        const struct node_state *node = node_find(call->controller, *name);
        if (node && (!node_has_reported(call->controller, node) || node->reports_to_come)) {
            peer_park(call->controller, call->peer, call->message, 0);
            return true;
        }
    }
    VEC_EACH (name, &names) {
        SCOPED(buf, out);
        int index = cluster_find_node(call->controller->cluster, *name);
        if (index < 0)
            continue;
        node_format_notes(call->controller->nodes[index], &notes);
        node_describe_gpus_out(call->controller, (size_t)index, arena_printf(&arena, "\n%s: out of service: ", *name),
                               &out);
        if (out.size)
            buf_printf(&notes, "%s\n", out.data + 1);
    }
    accounts_format_notes(call->controller, call->controller->cluster, &notes);
    if (!call->peer->via || call->peer->via->role.admin) {
        buf_puts(&notes, buf_text(&call->controller->notices));
        buf_done(&call->controller->notices);
    }
    peer_send_done(call->controller, call->peer, buf_text(&notes));
    return true;
}

bool handle_shutdown(const struct call *call)
{
    struct controller *controller = call->controller;
    SCOPED(job_set, jobs);
    if (!controller->stopping_jobs)
        jobs_all(controller, &jobs);
    controller->closer = call->peer;
    controller->stopping_jobs |= call->message->shutdown;
    VEC_EACH (job, &jobs) {
        if (controller->stopping_jobs || !(*job)->run)
            job_cancel(controller, *job, call->peer->uid);
        if (controller->stopping_jobs && (*job)->run)
            job_send_control(controller, *job);
    }
    for (size_t i = 0; call->message->shutdown && i < controller->cluster->nodes.count; i++)
        recovery_kill_runs(controller, controller->nodes[i]);
    for (size_t i = 0; call->message->shutdown && i < controller->cluster->nodes.count; i++) {
        const struct node_state *node = controller->nodes[i];
        if (node->agent && (node->jobs.count || node->stale.count)) {
            peer_park(controller, call->peer, call->message, 0);
            return true;
        }
    }
    peer_send_done(controller, call->peer, "");
    return true;
}
