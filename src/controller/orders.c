/* What the controller tells a job's supervisors. A node that is away gets it all when its agent comes back. */
#include "controller/internal.h"
#include "model/binding.h"

void order_send(struct controller *controller, const struct job *job, size_t share, Order *order)
{
    const struct node_state *node = node_find(controller, job->record->shares[share]->node);
    Attempt attempt = ATTEMPT__INIT;
    attempt.job_id = job->record->id;
    attempt.number = job->record->attempt;
    order->attempt = &attempt;
    if (node && node->agent && !job->record->shares[share]->ended)
        peer_send(controller, node->agent, MESSAGE(ORDER, order, order));
    order->attempt = NULL;
}

void allocation_fill(const struct controller *controller, const struct job *job, Allocation *allocation, Site *site)
{
    const struct settings *settings = &controller->cluster->settings;
    site__init(site);
    site->cluster = (char *)settings->name;
    site->kill_wait_s = settings->kill_wait_s;
    site->append = settings->append;
    site->propagated_limits = settings->propagated_limits;
    site->kill_on_bad_exit = settings->kill_on_bad_exit;
    site->wait_time_s = settings->wait_time_s;
    if (list_has_ignoring_case(settings->launch_parameters, "use_interactive_step"))
        site->interactive_step = (char *)settings->interactive_options;
    allocation__init(allocation);
    allocation->job = job->record;
    allocation->spec = job->spec->record;
    allocation->site = site;
}

static Control control_of(const struct controller *controller, const Job *record)
{
    const struct partition *partition = cluster_find_partition(controller->cluster, record->partition);
    Control control = CONTROL__INIT;
    if (record->time_limit_min != UNLIMITED && !(partition && partition->over_time_min == UNLIMITED))
        control.end_ms = (record->start_time + record->suspended_s + (int64_t)record->time_limit_min * 60) * 1000 +
                         record->start_fraction_ms;
    control.overtime_s =
        partition && control.end_ms ? (uint32_t)MIN((uint64_t)partition->over_time_min * 60, UINT32_MAX) : 0;
    control.suspended = record->state == JOB_STATE__SUSPENDED;
    control.stop = record->completing ? record->state : JOB_STATE__PENDING;
    control.hurry = controller->stopping_jobs;
    return control;
}

static void send_launch(struct controller *controller, struct job *job, size_t share)
{
    SCOPED(arena, arena);
    Control control = control_of(controller, job->record);
    Allocation allocation;
    Site site;
    allocation_fill(controller, job, &allocation, &site);
    const struct cluster *cluster = controller->cluster;
    int node = cluster_find_node(cluster, job->record->shares[share]->node);

    Launch launch = LAUNCH__INIT;
    launch.allocation = &allocation;
    launch.share = (uint32_t)share;
    launch.control = &control;
    launch.hide_gpus = !cluster->emulated && node >= 0 && cluster->nodes.items[node].gpu_count;
    if (node >= 0) {
        launch.cpus = share_locate_cpus(&arena, &cluster->nodes.items[node], job->record->shares[share]);
        launch.n_cpus = job->record->shares[share]->n_cpus;
    }
    launch.identity_case = LAUNCH__IDENTITY_UID;
    launch.uid = job->spec->record->uid;
    if (share == 0 && job->spec->record->kind == JOB_KIND__BATCH)
        launch.payload = (Payload *)family_payload(controller, job->family, &arena);
    order_send(controller, job, share, ORDER(LAUNCH, launch, &launch));
}

void share_send(struct controller *controller, struct job *job, size_t share, bool launch)
{
    Control control = control_of(controller, job->record);
    if (launch)
        send_launch(controller, job, share);
    else
        order_send(controller, job, share, ORDER(CONTROL, control, &control));
}

void job_send_control(struct controller *controller, struct job *job)
{
    int64_t end = job_end_time(job->record);
    sched_set_end(controller->sched, &job->sched, end && job->record->state != JOB_STATE__SUSPENDED ? end : NEVER);
    for (size_t i = 0; i < job->record->n_shares; i++)
        share_send(controller, job, i, false);
}
