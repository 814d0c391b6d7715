#include "lib/launch/binding.h"

#include "lib/launch/cpu_binding.h"

static void locate(struct arena *arena, const struct node *node, uint32_t number, Cpu *cpu)
{
    const struct wiring *wiring = &node->topology->wiring;
    uint32_t threads = node->sockets * node->cores_per_socket * node->threads_per_core / node->cpus;
    cpu__init(cpu);
    cpu->core = node_core_of(node, number);
    cpu->numa = node_numa_of(node, cpu->core);
    cpu->os = ARENA_NEW(arena, uint32_t, threads);
    for (uint32_t thread = number * threads; cpu->n_os < threads; thread++)
        cpu->os[cpu->n_os++] = wiring->numbered ? wiring->os_cpu[thread] : thread;
}

Cpu **node_alloc_locate_cpus(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc)
{
    Cpu **cpus = ARENA_NEW(arena, Cpu *, node_alloc->n_cpus);
    for (size_t i = 0; i < node_alloc->n_cpus; i++) {
        uint32_t number = MIN(node_alloc->cpus[i], node->cpus - 1); /* the config may have shrunk under the job */
        const struct zone *zone = node->topology->zones;
        while (!bits_has(zone->cpus, number))
            zone++;
        locate(arena, node, number, cpus[i] = ARENA_NEW(arena, Cpu, 1));
        cpus[i]->socket = zone->socket;
        for (size_t gpu = 0; gpu < node_alloc->n_gpus; gpu++)
            cpus[i]->near_gpus |= zone->near_gpus & node_gpu_bit(node, node_alloc->gpus[gpu]) ? BIT(gpu) : 0;
    }
    return cpus;
}

static void find_step_cpus(struct binding *binding)
{
    const StepAlloc *part = binding->part;
    uint32_t most = binding->step->threads_per_core ? binding->step->threads_per_core : UINT32_MAX, threads = 0;
    const Cpu *last = NULL;
    for (size_t i = 0; i < (part->n_cpu_list ? part->n_cpu_list : binding->node_alloc->n_cpus); i++) {
        size_t index = part->n_cpu_list ? part->cpu_list[i] : i;
        threads = last && last->core == binding->cpus[index]->core ? threads + 1 : 0;
        last = binding->cpus[index];
        if (threads < most)
            bits_add(binding->step_cpus, index);
    }
}

/* As in Slurm, a number is the node's own. Where that would name a GPU that the step lacks, they count the step's. */
static bool lists_node_numbers(const struct binding *binding)
{
    VEC_EACH (entry, &binding->gpu_method.entries) {
        VEC_EACH (member, &entry->members) {
            bool found = false;
            EACH_BIT (gpu, binding->step_gpus)
                found |= binding->node_alloc->gpus[gpu]->index == *member;
            if (!found)
                return false;
        }
    }
    return true;
}

/* The step's GPU that a number in a map or mask stands for. */
static uint64_t listed_gpu(const struct binding *binding, uint32_t number, bool is_node_number)
{
    uint32_t wanted_place = number % MAX(count_bits(binding->step_gpus), 1);
    uint32_t place = 0;
    EACH_BIT (gpu, binding->step_gpus) {
        if (is_node_number ? binding->node_alloc->gpus[gpu]->index == number : place == wanted_place)
            return BIT(gpu);
        place++;
    }
    return 0;
}

static uint64_t listed_gpus(struct binding *binding, uint32_t rank, bool node_numbers)
{
    uint64_t gpus = 0;
    uint32_t count = MAX(count_bits(binding->step_gpus), 1);
    VEC_EACH (member, bind_method_members(&binding->gpu_method, rank)) {
        gpus |= listed_gpu(binding, *member, node_numbers);
        if (!node_numbers && *member >= count)
            error_set(&binding->warning, "--gpu-bind names GPU %u, but the step has %u on %s, so it counts round again",
                      *member, count, binding->node_alloc->node);
    }
    return gpus;
}

/* How much the step has of part->gpus[place]; 0 for the whole GPU. */
static uint32_t binding_slices(const struct binding *binding, size_t place)
{
    const StepAlloc *part = binding->part;
    return place < part->n_slices ? part->slices[place] : binding->node_alloc->gpus[part->gpus[place]]->slices;
}

/* The GPUs that hold the task's run of the step's slices, or of its whole GPUs. */
static uint64_t gpus_in_turn(const struct binding *binding, uint64_t first, uint64_t count)
{
    const StepAlloc *part = binding->part;
    uint64_t total = 0, gpus = 0, start = 0;
    for (size_t i = 0; i < part->n_gpus; i++)
        total += MAX(binding_slices(binding, i), 1);
    first %= MAX(total, 1);
    for (size_t i = 0; i < 2 * part->n_gpus; i++) {
        uint32_t gpu = part->gpus[i % part->n_gpus], size = MAX(binding_slices(binding, i % part->n_gpus), 1);
        gpus |= start < first + count && start + size > first ? BIT(gpu) : 0;
        start += size;
    }
    return gpus;
}

/* The step's GPUs that are near the CPUs; or else on their sockets; or else all. */
static uint64_t closest_gpus(const struct binding *binding, const uint64_t *cpus)
{
    uint64_t near = 0, sockets = 0;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++) {
        if (bits_has(cpus, i)) {
            near |= binding->cpus[i]->near_gpus;
            sockets |= BIT(binding->cpus[i]->socket);
        }
    }
    if (near & binding->step_gpus)
        return near & binding->step_gpus;

    uint64_t on_sockets = 0;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        if (sockets & BIT(binding->cpus[i]->socket))
            on_sockets |= binding->cpus[i]->near_gpus;
    if (on_sockets & binding->step_gpus)
        return on_sockets & binding->step_gpus;
    return binding->step_gpus;
}

/* Each task takes the first close GPU that has room for it, or else the one with the fewest tasks. */
static void give_single_close_gpus(struct binding *binding)
{
    uint32_t loads[NODE_MAX_GPUS] = {0}, each = binding->gpu_method.count;
    for (struct task_binding *task = binding->tasks; task < binding->tasks + binding->part->n_ranks; task++) {
        uint64_t close = closest_gpus(binding, task->cpus), best = lowest_bit(close);
        EACH_BIT (gpu, close)
            if (loads[gpu] / each < loads[best] / each)
                best = gpu;
        task->gpus = BIT(best);
        loads[best]++;
    }
}

static uint64_t gpus_of_task(struct binding *binding, uint32_t rank, bool node_numbers)
{
    const struct bind_method *method = &binding->gpu_method;
    switch (method->kind) {
    case BIND_SINGLE:
        return BIT(binding->part->gpus[rank / method->count % binding->part->n_gpus]);
    case BIND_LISTED:
        return listed_gpus(binding, rank, node_numbers);
    case BIND_PER_TASK:
        return gpus_in_turn(binding, (uint64_t)rank * method->count, method->count);
    default:
        return binding->step_gpus;
    }
}

static void give_gpus(struct binding *binding)
{
    if (!binding->part->n_gpus)
        return;
    bool node_numbers = lists_node_numbers(binding);
    for (uint32_t rank = 0; rank < binding->part->n_ranks; rank++)
        binding->tasks[rank].gpus = gpus_of_task(binding, rank, node_numbers);
}

/* A task that sees all the GPUs mostly picks one by its local rank, so its cores go near that one. That is given up if
 * it would leave some of the step's cores idle, or if -m says how to use the sockets. */
static bool may_assume_gpus(const struct binding *binding)
{
    bool all_near = true;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        all_near &= !bits_has(binding->step_cpus, i) || binding->cpus[i]->near_gpus & binding->step_gpus;
    return (all_near || binding->gpu_method.kind == BIND_CLOSEST) && !binding->step->socket_turns &&
           !binding->step->tasks_per_socket;
}

static void deal_cpus(struct binding *binding)
{
    const StepAlloc *part = binding->part;
    uint64_t *homes = xcalloc(part->n_ranks, sizeof(*homes));
    bool tied = binding->gpu_method.kind > BIND_NONE && binding->gpu_method.kind != BIND_CLOSEST;
    bool assumed = !tied && may_assume_gpus(binding);
    for (size_t rank = 0; rank < part->n_ranks && part->n_gpus; rank++) {
        size_t first = rank * part->n_gpus / part->n_ranks, end = (rank + 1) * part->n_gpus / part->n_ranks;
        homes[rank] = tied ? binding->tasks[rank].gpus : 0;
        for (size_t i = first; assumed && i < MAX(end, first + 1); i++)
            homes[rank] |= BIT(part->gpus[i]);
    }
    binding_deal_cpus(binding, homes);
    free(homes);
}

static void imply_gpu_method(struct binding *binding)
{
    const Step *step = binding->step;
    struct bind_method *method = &binding->gpu_method;
    if (method->kind != BIND_AUTO)
        return;
    uint32_t per_task = *binding->node_alloc->sharing ? step->slices_per_task : step->gpus_per_task;
    if (per_task) {
        method->kind = BIND_PER_TASK;
        method->count = per_task;
    } else if (step->tasks_per_gpu) {
        method->kind = BIND_SINGLE;
        method->count = step->tasks_per_gpu;
    } else {
        method->kind = BIND_NONE;
    }
}

bool binding_give_gpus(struct binding *binding, const char *gpu_bind)
{
    if (!gpu_bind_parse(gpu_bind, &binding->gpu_method))
        return false;
    binding->tasks = xcalloc(binding->part->n_ranks, sizeof(struct task_binding));
    for (size_t i = 0; i < binding->part->n_gpus; i++)
        binding->step_gpus |= BIT(binding->part->gpus[i]);
    imply_gpu_method(binding);
    give_gpus(binding);
    return true;
}

bool binding_make(struct binding *binding, const char *cpu_bind, const char *gpu_bind, struct error *err)
{
    if (!cpu_bind_parse(cpu_bind, &binding->cpu_method) || !binding_give_gpus(binding, gpu_bind))
        return FAIL(err, "cannot read --cpu-bind or --gpu-bind");
    find_step_cpus(binding);

    bool named = binding->cpu_method.kind >= BIND_RANK;
    if (named && !binding_name_cpus(binding, err))
        return false;
    if (!named)
        deal_cpus(binding);
    if (named && binding->gpu_method.kind == BIND_SINGLE && binding->step_gpus)
        give_single_close_gpus(binding);
    for (size_t rank = 0; binding->gpu_method.kind == BIND_CLOSEST && rank < binding->part->n_ranks; rank++)
        binding->tasks[rank].gpus = closest_gpus(binding, binding->tasks[rank].cpus);
    if (!named)
        binding_widen_cpus(binding);
    return true;
}
