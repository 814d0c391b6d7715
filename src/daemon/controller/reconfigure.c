/* Changing the cluster under running jobs. */
#include "daemon/controller/internal.h"
#include "lib/conf/amend.h"
#include "lib/conf/conf.h"
#include "lib/explain/infeasible.h"

void sched_take_down(struct controller *controller)
{
    SCOPED(job_set, jobs);
    if (controller->sched)
        jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        sched_dequeue(controller->sched, &(*job)->sched);
        sched_release(controller->sched, &(*job)->sched);
        job_end_charge(controller, *job, now_exact_s(controller));
        job_count(controller, *job, false);
    }
    VEC_EACH (job, &jobs)
        spec_drop_shapes(controller, (*job)->spec);
    sched_free(controller->sched);
    controller->sched = NULL;
}

void sched_take_in(struct controller *controller, struct job *job, bool restarted)
{
    const Job *record = job->record;
    struct alloc alloc;
    const char *missing;
    alloc_from_shares(controller->cluster, job, &alloc, &missing);
    alloc.assoc_policy = job_assoc_policy(controller, job);
    alloc.reservation = sched_find_reservation(controller->sched, job->spec->record->reservation);
    sched_adopt(controller->sched, &job->sched, &alloc);
    if (record->state == JOB_STATE__RUNNING)
        job_begin_charge(controller, job,
                         restarted ? (double)MAX(record->start_time, record->suspend_time) : now_exact_s(controller));
}

void sched_set_up(struct controller *controller, Accounts *accounts)
{
    SCOPED(job_set, jobs);
    struct error unused;
    bool restarted = !controller->policy->cluster;
    policy_reset(controller->policy, controller->cluster, accounts);
    controller->sched = sched_new(controller->cluster, controller->policy);
    sched_explain_infeasible_with(controller->sched, explain_infeasible);
    reservations_enter(controller);
    jobs_all(controller, &jobs);
    VEC_EACH (entry, &jobs) {
        struct job *job = *entry;
        if (job_is_over(job->record))
            continue;
        if (job->run)
            sched_take_in(controller, job, restarted);
        else if (spec_shape(controller, job->spec, &unused))
            job_apply_spec(job->record, job->spec);
        job_count(controller, job, true);
        job_review_soon(controller, job);
    }
    sched_weigh(controller->sched, now_exact_s(controller), true);
    controller->chores.budgets = 0;
    controller->chores.silence = 0;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        node_refresh(controller, controller->nodes[i]);
        node_history_note_capacity(controller, i);
    }
    controller->has_capacities = true;
}

bool problems_refuse(const struct problems *problems, struct error *err)
{
    const struct problem *first = NULL;
    VEC_EACH (problem, &problems->list)
        if (problem->is_error)
            first = first ? first : problem;
    error_set(err, "%s: %s", first ? first->culprit : "", first ? first->text : "");
    error_hint(err, "%s", first ? first->hint : "");
    return false;
}

/* One that no longer fits the config is passed over. */
static void apply_amendment(struct cluster *cluster, struct kept_amendment kept)
{
    struct partition *partition = kept.of_partition ? cluster_find_partition(cluster, kept.record->name) : NULL;
    int node = kept.of_partition ? -1 : cluster_find_node(cluster, kept.record->name);
    SCOPED(problems, problems);
    if (partition)
        conf_amend_partition(cluster, partition, kept.record, false, &problems);
    if (node >= 0)
        conf_amend_node(cluster, &cluster->nodes.items[node], kept.record, &problems);
}

void amendment_keep(struct controller *controller, bool of_partition, const Amendment *amendment, bool is_stored)
{
    struct kept_amendment kept = {of_partition, record_clone(amendment)};
    VEC_PUSH(&controller->amendments, kept);
    if (is_stored)
        apply_amendment(controller->cluster, kept);
    else
        batch_put_amendment(&controller->batch, of_partition, amendment);
}

void amendments_forget(struct controller *controller)
{
    VEC_EACH (kept, &controller->amendments)
        record_free(kept->record);
    VEC_FREE(&controller->amendments);
}

bool handle_change_partition(const struct call *call)
{
    struct controller *controller = call->controller;
    const Amendment *amendment = call->message->change_partition;
    struct partition *partition =
        *amendment->name ? cluster_find_partition(controller->cluster, amendment->name) : NULL;
    if (!partition)
        return FAIL_CODE(call->err, ERR_INVALID_PARTITION);
    for (size_t i = 0; i < amendment->n_settings; i++)
        if (!accounts_check_setting(controller, amendment->settings[i], call->err))
            return false;
    SCOPED(problems, problems);
    SCOPED(buf, notes);
    sched_take_down(controller);
    bool ok = conf_amend_partition(controller->cluster, partition, amendment, true, &problems);
    sched_set_up(controller, NULL);
    if (!ok)
        return problems_refuse(&problems, call->err);
    amendment_keep(controller, true, amendment, false);
    problems_format(&notes, &problems);
    peer_send_done(controller, call->peer, buf_text(&notes));
    return true;
}

static bool keeps_running_jobs(const struct controller *controller, const struct cluster *cluster, struct error *err)
{
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        struct alloc alloc = {0};
        const char *missing = NULL;
        bool fits = !(*job)->run || alloc_from_shares(cluster, *job, &alloc, &missing);
        placement_done(&alloc.placement);
        if (!fits)
            return FAIL_HINTED(err, "The config was not changed",
                               "job %u is running on CPUs or GPUs of %s that the new one lacks; drain that node first",
                               (*job)->record->id, missing);
    }
    return true;
}

static void retire(struct controller *controller, struct node_state *node)
{
    struct error err;
    error_set(&err, "node %s has been taken out of the config", node->status->name);
    if (node->agent) {
        frame_put_failure(peer_outbox(controller, node->agent), &err);
        node->agent->node = NULL;
    }
    node_history_end(controller, node->status);
    node_state_free(node);
}

static void replace_cluster(struct controller *controller, struct cluster *cluster)
{
    struct node_state **nodes = xcalloc(cluster->nodes.count, sizeof(struct node_state *));
    sched_take_down(controller);
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        int index = cluster_find_node(cluster, controller->cluster->nodes.items[i].name);
        if (index >= 0)
            nodes[index] = controller->nodes[i];
        else
            retire(controller, controller->nodes[i]);
    }
    for (size_t i = 0; i < cluster->nodes.count; i++)
        if (nodes[i])
            node_apply_hardware(cluster, nodes[i]->status, &nodes[i]->mismatches);
        else
            nodes[i] = node_state_new(cluster->nodes.items[i].name, now_s(controller));
    free(controller->nodes);
    cluster_free(controller->cluster);
    controller->nodes = nodes;
    controller->cluster = cluster;
    sched_set_up(controller, NULL);
}

bool cluster_take_network(struct controller *controller, Network *network, struct error *err)
{
    SCOPED(problems, problems);
    struct cluster *cluster =
        controller->io->load_config(controller->io->context, &problems, network, controller->cluster);
    record_free(cluster ? controller->network : network);
    if (!cluster)
        return problems_refuse(&problems, err);
    controller->network = network;
    VEC_EACH (kept, &controller->amendments)
        apply_amendment(cluster, *kept);
    replace_cluster(controller, cluster);
    return true;
}

/* Leaves in the amendment only what ReconfigFlags keeps of it. Returns whether that is anything. */
static bool trim_amendment(const struct cluster *cluster, struct kept_amendment kept)
{
    enum kept_on_reconfigure rule = cluster->settings.kept_on_reconfigure;
    Amendment *amendment = kept.record;
    if (!kept.of_partition || rule == KEEP_NOTHING || !cluster_find_partition(cluster, amendment->name))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < amendment->n_settings; i++) {
        if (rule == KEEP_PARTITION_INFO || strcaseeq(amendment->settings[i]->key, "State"))
            amendment->settings[count++] = amendment->settings[i];
        else
            record_free(amendment->settings[i]);
    }
    amendment->n_settings = count;
    return count;
}

/* Drops what `scontrol update` has changed, except what the new cluster's ReconfigFlags keeps. */
static void carry_over_amendments(struct controller *controller, struct cluster *cluster)
{
    size_t count = 0;
    batch_drop_amendments(&controller->batch);
    VEC_EACH (kept, &controller->amendments) {
        if (!trim_amendment(cluster, *kept)) {
            record_free(kept->record);
            continue;
        }
        apply_amendment(cluster, *kept);
        batch_put_amendment(&controller->batch, kept->of_partition, kept->record);
        controller->amendments.items[count++] = *kept;
    }
    controller->amendments.count = count;
}

/* The problems go first, in a Done of their own, since they can be far longer than an error. */
bool handle_reconfigure(const struct call *call)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    SCOPED(buf, notes);
    struct cluster *cluster =
        controller->io->load_config(controller->io->context, &problems, controller->network, NULL);
    problems_format(&notes, &problems);
    for (size_t i = 0; cluster && i < controller->cluster->nodes.count; i++) {
        SCOPED(buf, mismatches);
        node_apply_hardware(cluster, controller->nodes[i]->status, &mismatches);
        buf_puts(&notes, buf_text(&mismatches));
    }
    if (cluster)
        accounts_format_notes(controller, cluster, &notes);
    peer_send_done(controller, call->peer, buf_text(&notes));
    if (!cluster)
        return FAIL_HINTED(call->err, "The config was not changed", "it has errors, so the old one stays in force");
    if (!keeps_running_jobs(controller, cluster, call->err)) {
        cluster_free(cluster);
        return false;
    }
    carry_over_amendments(controller, cluster);
    replace_cluster(controller, cluster);
    controller->chores = (struct chores){0};
    hooks_publish(controller);
    network_note_config(controller);
    machines_tell_terms(controller);
    peer_send_done(controller, call->peer, "");
    return true;
}
