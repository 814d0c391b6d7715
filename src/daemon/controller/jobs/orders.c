/* What the controller tells a job's supervisors. A node that is away gets it all when its agent comes back. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"
#include "lib/launch/binding.h"
#include "lib/launch/visibility.h"

void order_send(struct controller *controller, const struct job *job, size_t node_index, Order *order)
{
    const struct node_state *node = node_find(controller, job->record->node_allocs[node_index]->node);
    Attempt attempt = attempt_of(job->record->id, job->record->attempt);
    order->attempt = &attempt;
    if (node && node->agent && !job->record->preparing && !job->record->node_allocs[node_index]->ended)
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
    site->tree_width = settings->network.tree_width;
    site->prolog = (char *)settings->hooks.prolog;
    site->epilog = (char *)settings->hooks.epilog;
    site->task_prolog = (char *)settings->hooks.task_prolog;
    site->task_epilog = (char *)settings->hooks.task_epilog;
    site->prolog_timeout_s = settings->hooks.prolog_timeout_s;
    site->epilog_timeout_s = settings->hooks.epilog_timeout_s;
    if (settings->use_interactive_step)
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
    control.now_ms = controller->io->now_ms(controller->io->context);
    if (record->time_limit_min != UNLIMITED && !(partition && partition->over_time_min == UNLIMITED))
        control.end_ms = (record->start_time + record->suspended_s + (int64_t)record->time_limit_min * 60) * 1000 +
                         record->start_fraction_ms;
    control.overtime_s =
        partition && control.end_ms ? (uint32_t)MIN((uint64_t)partition->over_time_min * 60, UINT32_MAX) : 0;
    control.suspended = record->state == JOB_STATE__SUSPENDED;
    control.stop = record->completing ? record->state : JOB_STATE__PENDING;
    control.cause = record->gpu_fault ? record->failure : "";
    control.preempted = record->preempt_end != 0;
    control.awaits_nodes = record->awaits_nodes;
    control.hurry = controller->stopping_jobs;
    return control;
}

Confinement *confinement_of(const struct cluster *cluster, const struct node *node, struct arena *arena)
{
    const struct confinement *site = &cluster->settings.confinement;
    if (cluster->emulated)
        return NULL;
    Confinement *wanted = ARENA_NEW(arena, Confinement, 1);
    confinement__init(wanted);
    wanted->cgroups = !site->no_cgroups;
    wanted->devices = site->devices && node->gpu_count;
    wanted->other_devices = site->devices;
    if (cluster->settings.track_memory)
        wanted->node_mb = node->mem_mb - MIN(node->mem_mb, node->mem_spec_mb);
    wanted->cores = site->cores;
    wanted->ram = site->ram;
    wanted->swap = site->swap;
    wanted->bind = cluster->settings.binds_tasks;
    wanted->oom_kill_step = cluster->settings.oom_kill_step;
    wanted->ram_percent = site->ram_percent;
    wanted->swap_percent = site->swap_percent;
    wanted->least_ram_mb = site->least_ram_mb;
    wanted->max_ram_mb = (uint64_t)((double)node->mem_mb * site->max_ram_percent / 100);
    wanted->max_total_mb = wanted->max_ram_mb + (uint64_t)((double)node->mem_mb * site->max_swap_percent / 100);
    wanted->swapping_case =
        site->swappiness == UNLIMITED ? CONFINEMENT__SWAPPING__NOT_SET : CONFINEMENT__SWAPPING_SWAPPINESS;
    wanted->swappiness = site->swappiness;
    return wanted;
}

Tuning job_tuning(const struct cluster *cluster, const JobSpec *spec)
{
    Tuning tuning = TUNING__INIT;
    tuning.freq = (char *)text_or(spec->gpu_freq, cluster->settings.gpu_freq);
    tuning.power_w = spec->gpu_power_w;
    return tuning;
}

static bool offers_file(const struct node *node, const char *file)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        for (size_t i = 0; i < gpu->file_count; i++)
            if (streq(gpu->files[i], file))
                return true;
    return false;
}

/* None if a GPU that jobs get has not been matched with a card, since any card might be that one. */
static void list_unoffered_files(const struct node *node, const Hardware *hardware, struct words *files)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        if (!gpu->found && !gpu->missing)
            return;
    for (size_t i = 0; hardware && i < hardware->n_gpus; i++)
        for (size_t j = 0; j < hardware->gpus[i]->n_files; j++)
            if (!offers_file(node, hardware->gpus[i]->files[j]))
                VEC_PUSH(files, hardware->gpus[i]->files[j]);
}

static void add_node(const struct cluster *cluster, const struct node *node, const NodeAlloc *node_alloc,
                     Launch *launch, struct arena *arena)
{
    launch->cpus = node_alloc_locate_cpus(arena, node, node_alloc);
    launch->n_cpus = node_alloc->n_cpus;
    launch->confinement = confinement_of(cluster, node, arena);
    launch->probe_deadline_s = probe_deadline_s(cluster);
    launch->unkillable_timeout_s = cluster->settings.unkillable_timeout_s;
    launch->unkillable_program = (char *)cluster->settings.hooks.unkillable;
    launch->over_memory_kill = cluster->settings.over_memory_kill;
    launch->serial_hooks = cluster->settings.hooks.serial;
    launch->sample_period_s = cluster->settings.sample_period_s;
    if (cluster->emulated)
        return;
    launch->devices = node_alloc_list_devices(arena, node, node_alloc);
    launch->n_devices = node->gpu_count;
}

/* If the store cannot be read, the launch is put off. */
static bool read_payload(struct controller *controller, struct job *job, struct arena *arena, const Payload **payload)
{
    struct error err;
    job->run->launch_again_at = 0;
    if (family_read_payload(controller, job->family, arena, payload, &err))
        return true;
    log_refusal("job %u waits to be launched: %s", job->record->id, err.text);
    job->run->launch_again_at = now_s(controller) + STORE_RETRY_S;
    job_review_soon(controller, job);
    return false;
}

static void send_launch(struct controller *controller, struct job *job, size_t node_index)
{
    SCOPED(arena, arena);
    const Payload *payload = NULL;
    if (node_index == 0 && job->spec->record->kind == JOB_KIND__BATCH &&
        !read_payload(controller, job, &arena, &payload))
        return;
    Control control = control_of(controller, job->record);
    Allocation allocation;
    Site site;
    allocation_fill(controller, job, &allocation, &site);
    const struct cluster *cluster = controller->cluster;
    const NodeAlloc *part = job->record->node_allocs[node_index];
    int node = cluster_find_node(cluster, part->node);
    Tuning tuning = job_tuning(cluster, job->spec->record);

    Launch launch = LAUNCH__INIT;
    launch.allocation = &allocation;
    launch.node_index = (uint32_t)node_index;
    launch.control = &control;
    launch.serial = job->run->serials[node_index] = ++controller->launches;
    if (node >= 0)
        add_node(cluster, &cluster->nodes.items[node], part, &launch, &arena);
    SCOPED(words, unoffered);
    if (node >= 0 && !cluster->emulated)
        list_unoffered_files(&cluster->nodes.items[node], controller->nodes[node]->status->hardware, &unoffered);
    RECORD_BORROW(&launch, unoffered_files, &unoffered);
    if ((*tuning.freq || tuning.power_w) && part->n_gpus && !*part->sharing)
        launch.tuning = &tuning;
    launch.identity_case = LAUNCH__IDENTITY_UID;
    launch.uid = job->spec->record->uid;
    launch.payload = (Payload *)payload;
    order_send(controller, job, node_index, ORDER(LAUNCH, launch, &launch));
}

void share_send(struct controller *controller, struct job *job, size_t node_index, bool launch)
{
    Control control = control_of(controller, job->record);
    if (launch)
        send_launch(controller, job, node_index);
    else
        order_send(controller, job, node_index, ORDER(CONTROL, control, &control));
}

void job_send_control(struct controller *controller, struct job *job)
{
    sched_set_end(controller->sched, &job->sched, job_held_until(job->record));
    job_review_soon(controller, job);
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        share_send(controller, job, i, false);
}
