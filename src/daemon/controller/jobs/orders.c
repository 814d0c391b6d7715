#include "daemon/controller/jobs/orders.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/het_members.h"
#include "daemon/controller/jobs/launch_rules.h"
#include "daemon/controller/jobs/payloads.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/nodes/setup.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/bits.h"
#include "lib/base/log.h"
#include "lib/launch/binding.h"
#include "lib/launch/visibility.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/tenancy.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

/* A launch on a job's first node that lacks only its payload. It counts only while it is that node's latest. */
struct parked_launch {
    uint64_t serial;
    struct buf launch;     /* a packed Order */
    struct buf followers;  /* frames of the run's orders for that node since then */
    uint64_t batch_number; /* that was open when the last of all these was made */
};

struct orders {
    struct map parked; /* by the job's id */
    uint64_t launches; /* so far, which numbers them */
};

struct orders *orders_new(void)
{
    return xcalloc(1, sizeof(struct orders));
}

static void parked_launch_free(void *value)
{
    struct parked_launch *parked = value;
    if (!parked)
        return;
    buf_done(&parked->launch);
    buf_done(&parked->followers);
    free(parked);
}

void orders_free(struct orders *orders)
{
    map_clear(&orders->parked, parked_launch_free);
    free(orders);
}

/* NULL if that node is to get no order for the job just now. */
static struct peer *agent_for(const struct controller *controller, const struct job *job, size_t node_index)
{
    const struct live_node *node = node_of_job(controller, job, node_index);
    if (!node || job->record->preparing || job->record->node_allocs[node_index]->ended)
        return NULL;
    return node->agent;
}

static struct parked_launch *find_parked(const struct controller *controller, const struct job *job)
{
    struct parked_launch *parked = map_get(&controller->orders->parked, &job->record->id, sizeof(uint32_t));
    return parked && job->run && job->run->nodes[0].launch_serial == parked->serial ? parked : NULL;
}

void order_send(struct controller *controller, const struct job *job, size_t node_index, Order *order)
{
    struct peer *agent = agent_for(controller, job, node_index);
    if (!agent)
        return;
    struct parked_launch *parked = node_index == 0 ? find_parked(controller, job) : NULL;
    Attempt attempt = attempt_of(job->record->id, job->record->attempt);
    order->attempt = &attempt;
    if (!parked) {
        if (order->kind_case == ORDER__KIND_LAUNCH)
            agent->launch_batch = commit_batch_number(controller);
        peer_send(controller, agent, MESSAGE(ORDER, order, order));
    } else {
        parked->batch_number = commit_batch_number(controller);
        if (order->kind_case == ORDER__KIND_LAUNCH)
            record_pack(&parked->launch, order);
        else
            frame_put(&parked->followers, MESSAGE(ORDER, order, order));
    }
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
    site->signal_children = settings->confinement.signal_children;
    site->mpi_default = (char *)settings->mpi_default;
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
    control.now_ms = now_ms(controller);
    if (record->time_limit_min != UNLIMITED && !(partition && partition->over_time_min == UNLIMITED))
        control.end_ms = (record->start_time + record->suspended_s + (int64_t)record->time_limit_min * 60) * 1000 +
                         record->start_fraction_ms;
    if (partition && control.end_ms)
        control.overtime_s = (uint32_t)MIN((uint64_t)partition->over_time_min * 60, UINT32_MAX);
    control.suspended = record->state == JOB_STATE__SUSPENDED;
    control.stop = record->completing ? record->state : JOB_STATE__PENDING;
    control.cause = record->gpu_fault ? record->failure : "";
    control.preempted = record->preempt_end != 0;
    control.awaits_nodes = record->awaits_nodes;
    control.hurry = shutdown_stops_jobs(controller);
    return control;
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

/* Of several switches on one level, the first. Only the lowest blocks have names. */
static char *describe_switches_above(const struct cluster *cluster, const struct node *node, struct arena *arena)
{
    char *path = "";
    uint32_t next_level = 0;
    for (size_t i = 0; node->leaf != NO_LEAF && i < cluster->domains.count; i++) {
        const struct domain *domain = &cluster->domains.items[i];
        if (domain->level < next_level || !*domain->name ||
            !bsearch(&node->leaf, domain->leaves, domain->leaf_count, sizeof(uint32_t), compare_u32))
            continue;
        path = arena_printf(arena, "%s.%s", domain->name, path);
        next_level = domain->level + 1;
    }
    return path;
}

/* A job that has a GPU whole needs no limit there, but a step of it may have a part. One that was placed on a
 * limit must have it, though its card may have lost it since: another user's job may be there. */
static void add_gpu_limits(const struct cluster *cluster, const struct node *node, const NodeAlloc *node_alloc,
                           Launch *launch, struct arena *arena)
{
    launch->gpu_limits = ARENA_NEW(arena, GpuLimit, node_alloc->n_gpus);
    launch->n_gpu_limits = node_alloc->n_gpus;
    for (size_t i = 0; i < node_alloc->n_gpus; i++) {
        GpuLimit most = node_alloc->gpus[i]->part_mb ? GPU_LIMIT__driver : GPU_LIMIT__watch;
        EACH_BIT (index, node_gpu_bit(node, node_alloc->gpus[i]))
            launch->gpu_limits[i] = MIN(gpu_limit_of(cluster, &node->gpus[index]), most);
        if (node_alloc->gpus[i]->is_enforced && cluster->settings.confinement.device_memory)
            launch->gpu_limits[i] = MAX(launch->gpu_limits[i], GPU_LIMIT__dmem);
    }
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
    launch->imex_channel_count = cluster->settings.imex_channel_count;
    launch->topology_address = describe_switches_above(cluster, node, arena);
    launch->topology_has_blocks = cluster->leaf_count && cluster->settings.network.blocks;
    launch_rules_fill(cluster, node, launch);
    add_gpu_limits(cluster, node, node_alloc, launch, arena);
    launch->sample_period_s = cluster->settings.sample_period_s;
    if (cluster->emulated)
        return;
    launch->devices = node_alloc_list_devices(arena, node, node_alloc);
    launch->n_devices = node->gpu_count;
}

/* The store cannot be read. The launch that is made later says all that the orders until then would have. */
static void put_off_launch(struct controller *controller, struct job *job, const struct error *err)
{
    log_refusal("job %u waits to be launched: %s", job->record->id, err->text);
    job->run->script_is_damaged = err->code == ERR_STORE_DAMAGED;
    job->run->launch_again_at = now_s(controller) + (job->run->script_is_damaged ? 0 : STORE_RETRY_S);
    job_review_soon(controller, job);
}

/* The read has run beside the commit that starts the job, so the launch mostly leaves as that ends. An agent takes
 * a launch for a copy unless its serial is the highest yet, so this one gets a new serial, and overtakes no other. */
static void send_parked(struct controller *controller, struct job *job, const struct parked_launch *parked)
{
    SCOPED(arena, arena);
    SCOPED(buf, frames);
    struct error err;
    const Payload *payload;
    if (payload_find(controller, job->submission, &payload, &err) == PAYLOAD_UNREADABLE) {
        put_off_launch(controller, job, &err);
        return;
    }
    Order *order = record_unpack(&order__descriptor, &arena, parked->launch.data, parked->launch.size);
    order->launch->payload = (Payload *)payload;
    order->launch->serial = job->run->nodes[0].launch_serial = ++controller->orders->launches;
    frame_put(&frames, MESSAGE(ORDER, order, order));
    buf_add(&frames, buf_text(&parked->followers), parked->followers.size);
    struct peer *agent = agent_for(controller, job, 0);
    agent->launch_batch = MAX(agent->launch_batch, parked->batch_number);
    peer_send_kept(controller, agent, &frames, agent->launch_batch);
}

static void on_payload(struct controller *controller, uint32_t job_id)
{
    struct job *job = job_find(controller, job_id);
    const struct parked_launch *parked = job ? find_parked(controller, job) : NULL;
    if (parked && agent_for(controller, job, 0))
        send_parked(controller, job, parked);
    parked_launch_free(map_take(&controller->orders->parked, &job_id, sizeof(job_id)));
}

/* Has the job's orders for its first node kept from now on, beginning with the launch that has this serial. */
static void park_launch(struct controller *controller, const struct job *job, uint64_t serial)
{
    struct parked_launch *parked = xcalloc(1, sizeof(*parked));
    parked->serial = serial;
    parked_launch_free(map_take(&controller->orders->parked, &job->record->id, sizeof(uint32_t)));
    map_put(&controller->orders->parked, &job->record->id, sizeof(uint32_t), parked);
    payload_await(controller, job, on_payload);
}

static void send_launch(struct controller *controller, struct job *job, size_t node_index, const Payload *payload)
{
    SCOPED(arena, arena);
    Control control = control_of(controller, job->record);
    Allocation allocation;
    Site site;
    allocation_fill(controller, job, &allocation, &site);
    if (node_index == 0 && job->spec->record->kind == JOB_KIND__BATCH)
        het_members_describe(job, &allocation, &arena);
    const struct cluster *cluster = controller->cluster;
    const NodeAlloc *part = job->record->node_allocs[node_index];
    int node = cluster_find_node(cluster, part->node);
    Tuning tuning = job_tuning(cluster, job->spec->record);

    Launch launch = LAUNCH__INIT;
    launch.allocation = &allocation;
    launch.node_index = (uint32_t)node_index;
    launch.control = &control;
    launch.serial = job->run->nodes[node_index].launch_serial;
    if (node >= 0)
        add_node(cluster, &cluster->nodes.items[node], part, &launch, &arena);
    SCOPED(words, unoffered);
    if (node >= 0 && !cluster->emulated)
        list_unoffered_files(&cluster->nodes.items[node], node_at(controller, node)->status->hardware, &unoffered);
    RECORD_BORROW(&launch, unoffered_files, &unoffered);
    if ((*tuning.freq || tuning.power_w) && node_alloc_owns_gpus(part))
        launch.tuning = &tuning;
    launch.identity_case = LAUNCH__IDENTITY_UID;
    launch.uid = job->spec->record->uid;
    launch.payload = (Payload *)payload;
    order_send(controller, job, node_index, ORDER(LAUNCH, launch, &launch));
}

void order_launch(struct controller *controller, struct job *job, size_t node_index)
{
    struct error err;
    const Payload *payload = NULL;
    enum payload_state state = PAYLOAD_AT_HAND;
    bool is_sent = agent_for(controller, job, node_index) != NULL;
    assert(!is_sent || !node_find_lack(controller, node_of_job(controller, job, node_index)));
    if (node_index == 0 && job_runs_script(job->record, job->spec->record)) {
        job->run->launch_again_at = 0;
        if (is_sent)
            state = payload_find(controller, job->submission, &payload, &err);
    }
    if (state == PAYLOAD_UNREADABLE) {
        put_off_launch(controller, job, &err);
        return;
    }
    job->run->nodes[node_index].launch_serial = ++controller->orders->launches;
    if (state == PAYLOAD_BEING_READ)
        park_launch(controller, job, controller->orders->launches);
    send_launch(controller, job, node_index, payload);
}

void job_launch(struct controller *controller, struct job *job)
{
    bool has_other_nodes = job->record->n_node_allocs > 1 || job->record->het_id;
    job->record->awaits_nodes = job_runs_script(job->record, job->spec->record) && has_other_nodes;
    job_touch(controller, job);
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        order_launch(controller, job, i);
}

void order_control(struct controller *controller, const struct job *job, size_t node_index)
{
    Control control = control_of(controller, job->record);
    order_send(controller, job, node_index, ORDER(CONTROL, control, &control));
}

void job_send_control(struct controller *controller, struct job *job)
{
    sched_set_end(controller->sched, &job->sched, job_held_until(job->record));
    job_review_soon(controller, job);
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        order_control(controller, job, i);
}
