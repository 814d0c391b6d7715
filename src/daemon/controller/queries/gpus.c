#include "daemon/controller/queries/gpus.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/queries/node_answer.h"
#include "daemon/controller/queries/why_power.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/ranges.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/topology.h"
#include "lib/wire/channel.h"

struct gpu_samples {
    uint64_t last; /* numbers the latest request for readings */
};

struct gpu_samples *gpu_samples_new(void)
{
    return xcalloc(1, sizeof(struct gpu_samples));
}

void gpu_samples_free(struct gpu_samples *gpu_samples)
{
    free(gpu_samples);
}

static const Gpu *find_in_job(const struct node *node, const NodeAlloc *node_alloc, uint32_t index)
{
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        if (node_gpu_bit(node, node_alloc->gpus[i]) == BIT(index))
            return node_alloc->gpus[i];
    return NULL;
}

static int by_job(const void *a, const void *b)
{
    return COMPARE((*(GpuHolder *const *)a)->job_id, (*(GpuHolder *const *)b)->job_id);
}

static void add_holders(const struct node *node, const struct live_node *state, GpuInfo *info, struct arena *arena)
{
    info->holders = ARENA_NEW(arena, GpuHolder *, state->jobs.count);
    VEC_EACH (job, &state->jobs) {
        SCOPED(buf, id);
        const NodeAlloc *node_alloc = (*job)->record->node_allocs[job_index_of_node(*job, node->name)];
        const Gpu *gpu = find_in_job(node, node_alloc, info->index);
        if (!gpu)
            continue;
        GpuHolder *holder = info->holders[info->n_holders++] = ARENA_NEW(arena, GpuHolder, 1);
        gpu_holder__init(holder);
        job_format_id(&id, (*job)->record);
        holder->job_id = (*job)->record->id;
        holder->job = arena_strdup(arena, buf_text(&id));
        holder->name = (*job)->spec->record->name;
        holder->user = (*job)->spec->record->user;
        holder->end_time = (*job)->record->state == JOB_STATE__SUSPENDED ? 0 : job_end_time((*job)->record);
        holder->slices = sharing_named(node_alloc->sharing) ? gpu->slices : 0;
        holder->billionths = gpu->slices ? gpu_billionths(node_alloc, gpu) : 0;
        holder->part_mb = gpu->part_mb;
    }
    sort(info->holders, info->n_holders, sizeof(GpuHolder *), by_job);
}

/* That of the GPU itself, or else that of its node. */
static struct gpu_condition condition_with_node(const struct controller *controller, const struct live_node *node,
                                                uint32_t number, struct arena *arena)
{
    struct gpu_condition own = gpu_condition(controller, node, &node_declared(controller, node)->gpus[number], arena);
    NodeStatus status = node_shown_status(controller, node);
    if (own.state != GPU_INFO__STATE__free || node_is_usable(controller, node))
        return own;
    if (status.drain)
        return (struct gpu_condition){GPU_INFO__STATE__drained,
                                      arena_printf(arena, "its node is drained: %s", status.reason)};
    if (status.down)
        return (struct gpu_condition){GPU_INFO__STATE__down,
                                      arena_printf(arena, "its node is down: %s", status.reason)};
    if (node_describe_power(controller, node))
        return (struct gpu_condition){GPU_INFO__STATE__down,
                                      arena_printf(arena, "its node is %s", node_describe_power(controller, node))};
    return (struct gpu_condition){GPU_INFO__STATE__down, "its node does not answer"};
}

static void set_state(const struct controller *controller, size_t index, GpuInfo *info, struct arena *arena)
{
    struct gpu_condition condition = condition_with_node(controller, node_at(controller, index), info->index, arena);
    info->state = condition.state;
    info->reason = (char *)condition.reason;
    if (!info->n_holders)
        return;
    if (condition.state == GPU_INFO__STATE__drained) {
        info->state = GPU_INFO__STATE__draining;
    } else if (condition.state == GPU_INFO__STATE__free || condition.state == GPU_INFO__STATE__busy) {
        bool is_unconsumed = controller->cluster->nodes.items[index].unconsumed_gpus & BIT(info->index);
        info->state =
            info->holders[0]->billionths || is_unconsumed ? GPU_INFO__STATE__shared : GPU_INFO__STATE__allocated;
        info->reason = "";
    }
}

static bool is_up_to_date(const struct live_node *state, uint64_t sample)
{
    return state->health && state->health->sample >= sample;
}

static GpuInfo *describe_gpu(const struct controller *controller, size_t index, uint32_t number, struct arena *arena)
{
    const struct node *node = &controller->cluster->nodes.items[index];
    const struct gpu *gpu = &node->gpus[number];
    GpuInfo *info = ARENA_NEW(arena, GpuInfo, 1);
    gpu_info__init(info);
    info->node = (char *)node->name;
    info->index = number;
    info->uuid = (char *)gpu->uuid;
    info->type = (char *)controller->cluster->gpu_types.items[gpu->type ? gpu->type : gpu->found_types[0]];
    info->model = (char *)gpu->model;
    info->file = (char *)gpu->file;
    info->pci = (char *)gpu->pci;
    info->mem_mb = gpu->mem_mb;
    info->bookable_mb = gpu->bookable_mb;
    info->limited_case = GPU_INFO__LIMITED_LIMIT;
    info->limit = gpu_limit_of(controller->cluster, gpu);
    info->links = ARENA_NEW(arena, uint32_t, info->n_links = node->gpu_count);
    info->paths = ARENA_NEW(arena, Path, info->n_paths = node->gpu_count);
    for (size_t other = 0; other < node->gpu_count; other++) {
        info->links[other] = other == number ? 0 : node->topology->wiring.links[number][other];
        info->paths[other] = node->topology->wiring.paths[number][other];
    }
    SCOPED(buf, cores);
    format_bits(&cores, node->topology->wiring.near_cores[number], CPU_WORDS);
    info->near_cores = arena_strdup(arena, buf_text(&cores));
    info->sockets = node->topology->sockets_of[number];
    add_holders(node, node_at(controller, index), info, arena);
    set_state(controller, index, info, arena);
    return info;
}

/* Each job's figures go to its holder, so that none is sent without the check of who may see it. */
static void add_reading(GpuInfo *info, const GpuReading *reading, struct arena *arena)
{
    if (!reading)
        return;
    for (size_t i = 0; i < reading->n_jobs && info->n_holders; i++) {
        const GpuHolder *key = &(GpuHolder){.job_id = reading->jobs[i]->job_id};
        GpuHolder **found = bsearch(&key, info->holders, info->n_holders, sizeof(GpuHolder *), by_job);
        if (found)
            (*found)->reading = reading->jobs[i];
    }
    info->reading = arena_copy(arena, reading, sizeof(*reading));
    info->reading->n_jobs = 0;
}

/* The probe has not heard of a job that is still starting, nor on an emulated node of one that has done nothing. */
static void count_idle_from_newest_job(const struct controller *controller, GpuInfo *info)
{
    for (size_t i = 0; info->reading && info->reading->idle_since && i < info->n_holders; i++) {
        const Job *record = job_find(controller, info->holders[i]->job_id)->record;
        info->reading->idle_since = MAX(info->reading->idle_since, record->start_time);
    }
}

static void hide_holders(const struct call *call, GpuInfo *info)
{
    for (size_t i = 0; i < info->n_holders; i++) {
        GpuHolder *holder = info->holders[i];
        if (caller_may_see(call, job_find(call->controller, holder->job_id)))
            continue;
        holder->name = holder->user = "(private)";
        holder->reading = NULL;
    }
}

/* Old figures are left out. */
static void add_node(const struct call *call, size_t index, struct node_answer *answer)
{
    const struct controller *controller = call->controller;
    const struct node *node = &controller->cluster->nodes.items[index];
    const struct live_node *state = node_at(controller, index);
    bool has_figures = is_up_to_date(state, answer->sample);
    SCOPED(arena, arena);
    GpuList list = GPU_LIST__INIT;
    list.gpus = ARENA_NEW(&arena, GpuInfo *, node->gpu_count);
    node_format_notes(state, &answer->notes);
    if (node->gpu_count && state->agent && !has_figures)
        buf_printf(&answer->notes, "%s: its GPUs were not read in time\n", node->name);
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        GpuInfo *info = list.gpus[list.n_gpus++] = describe_gpu(controller, index, gpu, &arena);
        add_reading(info, has_figures ? node_reading(state, &node->gpus[gpu]) : NULL, &arena);
        count_idle_from_newest_job(controller, info);
        hide_holders(call, info);
    }
    record_pack(&answer->packed, &list);
}

static bool go_on(const struct call *call, struct node_answer *answer)
{
    for (size_t done = 0; node_answer_has_next(call, answer, done); done++)
        add_node(call, answer->next_node++, answer);
    if (!node_answer_is_whole(call, answer))
        return true;
    GpuList rest = GPU_LIST__INIT;
    rest.notes = (char *)buf_text(&answer->notes);
    rest.emulated = call->controller->cluster->emulated;
    node_answer_send(call, answer, MESSAGE__BODY_GPU_LIST, &rest);
    return true;
}

static bool begin_answer(const struct call *call, uint64_t sample)
{
    struct node_answer *answer = node_answer_of(call);
    answer->sample = sample;
    return go_on(call, answer);
}

/* A job that already shows as running may not have its clocks yet. The probe tells of them before its node takes
 * it. One that waits for PrologSlurmctld or for nodes to wake is not on its way there yet. */
static bool is_starting_job(const struct live_node *node, uint64_t asked_ms)
{
    VEC_EACH (job, &node->jobs) {
        const Job *record = (*job)->record;
        if (!record->preparing && !(*job)->run->nodes[node_index_in(node, *job)].is_taken &&
            (uint64_t)record->start_time * 1000 + record->start_fraction_ms <= asked_ms)
            return true;
    }
    return false;
}

/* The clock keeps the numbers rising across restarts. */
static uint64_t ask_for_readings(struct controller *controller)
{
    controller->gpu_samples->last = MAX(controller->gpu_samples->last + 1, (uint64_t)now_ms(controller));
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (node_at(controller, i)->agent && controller->cluster->nodes.items[i].gpu_count)
            peer_send(controller, node_at(controller, i)->agent,
                      MESSAGE(SAMPLE, sample, controller->gpu_samples->last));
    return controller->gpu_samples->last;
}

static bool has_all_readings(const struct controller *controller, uint64_t sample)
{
    for (size_t i = 0; i < nodes_count(controller); i++) {
        const struct live_node *node = node_at(controller, i);
        if (!node->agent || !node_declared(controller, node)->gpu_count)
            continue;
        if (!is_up_to_date(node, sample) || is_starting_job(node, sample))
            return false;
    }
    return true;
}

bool authorize_list_gpus(const struct call *call)
{
    if (caller_is_kept_from(call, PRIVATE_NODES))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site shows its nodes only to operators (PrivateData)");
    return true;
}

bool handle_list_gpus(const struct call *call)
{
    struct controller *controller = call->controller;
    ListGpus request = *call->message->list_gpus;
    if (call->peer->errand)
        return go_on(call, node_answer_of(call));
    if (!request.fresh)
        return begin_answer(call, controller->gpu_samples->last);
    if (!request.sample) /* else it has been parked before */
        request.sample = ask_for_readings(controller);
    if (has_all_readings(controller, request.sample))
        return begin_answer(call, request.sample);
    peer_park(controller, call->peer, MESSAGE(LIST_GPUS, list_gpus, &request), NEWS_OF_NODES);
    return true;
}
