#include "lib/launch/cpu_binding.h"

enum { NO_SOCKET = -1 };

struct dealer {
    struct binding *binding;
    uint32_t need; /* for each task */
    Turns socket_turns, core_turns;
    uint64_t sockets;
    int last_socket;
    uint16_t uses[NODE_MAX_CPUS], core_uses[NODE_MAX_CPUS]; /* by index and by core number */
};

static uint32_t cpus_for_each(const struct binding *binding)
{
    const Step *step = binding->step;
    uint64_t by_gpus = (uint64_t)step->cpus_per_gpu * binding->part->n_gpus / binding->part->n_ranks;
    return (uint32_t)MIN(MAX(1, step->cpus_per_task ? step->cpus_per_task : by_gpus),
                         bits_count(binding->step_cpus, CPU_WORDS));
}

/* The next socket in turn that has `wanted` CPUs that are not in use, or else that has any. */
static int next_socket(struct dealer *dealer, uint32_t wanted)
{
    const struct binding *binding = dealer->binding;
    uint32_t unused[MAX_SOCKETS] = {0};
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        unused[binding->cpus[i]->socket] += bits_has(binding->step_cpus, i) && !dealer->uses[i];
    for (uint32_t turn = 1; turn <= 2 * MAX_SOCKETS; turn++) {
        uint32_t socket = ((uint32_t)dealer->last_socket + turn) % MAX_SOCKETS;
        if (unused[socket] >= (turn <= MAX_SOCKETS ? wanted : 1))
            return dealer->last_socket = (int)socket;
    }
    return NO_SOCKET;
}

/* Less is better. */
static uint32_t core_cost(const struct dealer *dealer, const struct task_binding *task, size_t index)
{
    const struct binding *binding = dealer->binding;
    uint32_t core = binding->cpus[index]->core;
    bool own = false;
    for (size_t i = index; i-- && binding->cpus[i]->core == core;)
        own |= bits_has(task->cpus, i);
    bool untouched = !dealer->core_uses[core];
    if (dealer->core_turns == TURNS__BLOCK_TURNS)
        return untouched;
    if (dealer->core_turns == TURNS__FCYCLIC_TURNS)
        return !untouched + own;
    if (own)
        return 0;
    return untouched ? 1 : 2;
}

/* Gives the task one more CPU. With `near` it takes only an unused one near those GPUs. */
static bool deal_one(struct dealer *dealer, struct task_binding *task, uint64_t near, int socket)
{
    const struct binding *binding = dealer->binding;
    uint32_t best_cost = UINT32_MAX;
    size_t best = 0;
    for (size_t i = 0; i < binding->node_alloc->n_cpus && best_cost; i++) {
        const Cpu *cpu = binding->cpus[i];
        if (!bits_has(binding->step_cpus, i) || bits_has(task->cpus, i) ||
            (near && (dealer->uses[i] || !(cpu->near_gpus & near))))
            continue;
        uint32_t cost = (uint32_t)dealer->uses[i] << 3 | (socket != NO_SOCKET && cpu->socket != (uint32_t)socket) << 2 |
                        core_cost(dealer, task, i);
        if (cost < best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    if (best_cost == UINT32_MAX)
        return false;
    bits_add(task->cpus, best);
    dealer->uses[best]++;
    dealer->core_uses[binding->cpus[best]->core]++;
    return true;
}

static int socket_for(struct dealer *dealer, size_t rank, uint64_t home)
{
    const struct binding *binding = dealer->binding;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        if (binding->cpus[i]->near_gpus & home)
            return (int)binding->cpus[i]->socket;
    if (dealer->socket_turns != TURNS__BLOCK_TURNS)
        return dealer->socket_turns == TURNS__CYCLIC_TURNS ? next_socket(dealer, dealer->need) : NO_SOCKET;
    uint64_t left = binding->step->tasks_per_socket ? dealer->sockets : 0;
    for (size_t skipped = 0; left && skipped < rank / binding->step->tasks_per_socket; skipped++)
        left &= left - 1;
    return left ? (int)lowest_bit(left) : NO_SOCKET;
}

static Turns choose_core_turns(const Step *step, Turns socket_turns)
{
    if (step->core_turns)
        return step->core_turns;
    if (step->tasks_per_core)
        return step->tasks_per_core == 1 ? TURNS__CYCLIC_TURNS : TURNS__BLOCK_TURNS;
    return MIN(socket_turns, TURNS__CYCLIC_TURNS);
}

/* Every task takes what is near its GPUs before any takes what is not. */
void binding_deal_cpus(struct binding *binding, const uint64_t *homes)
{
    const Step *step = binding->step;
    struct dealer *dealer = xcalloc(1, sizeof(*dealer));
    dealer->binding = binding;
    dealer->need = cpus_for_each(binding);
    dealer->socket_turns = step->socket_turns ? step->socket_turns : TURNS__CYCLIC_TURNS;
    dealer->core_turns = choose_core_turns(step, dealer->socket_turns);
    dealer->last_socket = NO_SOCKET;
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        dealer->sockets |= bits_has(binding->step_cpus, i) ? BIT(binding->cpus[i]->socket) : 0;
    for (size_t rank = 0; rank < binding->part->n_ranks; rank++)
        for (uint32_t dealt = 0; homes[rank] && dealt < dealer->need; dealt++)
            deal_one(dealer, &binding->tasks[rank], homes[rank], NO_SOCKET);
    for (size_t rank = 0; rank < binding->part->n_ranks; rank++) {
        struct task_binding *task = &binding->tasks[rank];
        int socket = socket_for(dealer, rank, homes[rank]);
        for (uint32_t dealt = bits_count(task->cpus, CPU_WORDS); dealt < dealer->need; dealt++)
            deal_one(dealer, task, 0, dealer->socket_turns == TURNS__FCYCLIC_TURNS ? next_socket(dealer, 1) : socket);
    }
    free(dealer);
}

static uint32_t place_at(const Cpu *cpu, enum bind_kind level)
{
    if (level == BIND_CORES)
        return cpu->core;
    if (level == BIND_SOCKETS)
        return cpu->socket;
    return (uint16_t)cpu->numa;
}

/* The cores, sockets or NUMA nodes that some CPUs lie on, in the order of the CPUs. */
static void list_places(const struct binding *binding, const uint64_t *cpus, enum bind_kind level,
                        struct numbers *places)
{
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        if (bits_has(cpus, i) &&
            (!places->count || places->items[places->count - 1] != place_at(binding->cpus[i], level)))
            VEC_PUSH(places, place_at(binding->cpus[i], level));
}

static void add_places(const struct binding *binding, enum bind_kind level, const uint32_t *places, size_t count,
                       uint64_t *cpus)
{
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        for (size_t j = 0; j < count && bits_has(binding->step_cpus, i); j++)
            if (place_at(binding->cpus[i], level) == places[j])
                bits_add(cpus, i);
}

static size_t count_places(const struct binding *binding, enum bind_kind level)
{
    SCOPED(numbers, places);
    list_places(binding, binding->step_cpus, level, &places);
    return places.count;
}

/* With no method given, tasks are bound if they use up the step's threads, cores or sockets. BIND_CLOSEST stands for
 * all the cores near the task's own GPUs. */
static enum bind_kind automatic_level(const struct binding *binding)
{
    const Step *step = binding->step;
    size_t tasks = binding->part->n_ranks, cpus = bits_count(binding->step_cpus, CPU_WORDS);
    size_t cores = MAX(count_places(binding, BIND_CORES), 1), need = cpus_for_each(binding);
    if (step->tasks_per_core || step->tasks_per_socket)
        return step->tasks_per_core ? BIND_CORES : BIND_SOCKETS;
    if (tasks * need == cpus || (step->threads_per_core && tasks * need < cpus && step->cpus_per_task))
        return BIND_THREADS;
    if (tasks * divide_up(need, divide_up(cpus, cores)) == cores)
        return BIND_CORES;
    if (binding->step_gpus && binding->gpu_method.kind != BIND_NONE && tasks > 1)
        return BIND_CLOSEST;
    return tasks == count_places(binding, BIND_SOCKETS) ? BIND_SOCKETS : BIND_NONE;
}

void binding_widen_cpus(struct binding *binding)
{
    enum bind_kind level = binding->cpu_method.kind ? binding->cpu_method.kind : automatic_level(binding);
    for (struct task_binding *task = binding->tasks; task < binding->tasks + binding->part->n_ranks; task++) {
        SCOPED(numbers, places);
        if (level >= BIND_CORES && level <= BIND_LDOMS)
            list_places(binding, task->cpus, level, &places);
        add_places(binding, level, places.items, places.count, task->cpus);
        for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
            if (bits_has(binding->step_cpus, i) &&
                (level == BIND_NONE || (level == BIND_CLOSEST && binding->cpus[i]->near_gpus & task->gpus)))
                bits_add(task->cpus, i);
    }
}

/* A list is in the operating system's numbers, as taskset and nvidia-smi have them. */
static void add_listed(const struct binding *binding, const struct numbers *members, uint64_t *cpus)
{
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        for (size_t j = 0; j < binding->cpus[i]->n_os && bits_has(binding->step_cpus, i); j++)
            if (bsearch(&binding->cpus[i]->os[j], members->items, members->count, sizeof(uint32_t), compare_u32))
                bits_add(cpus, i);
}

static void add_by_rank(const struct binding *binding, uint32_t rank, uint64_t *cpus)
{
    uint32_t place = rank % MAX(bits_count(binding->step_cpus, CPU_WORDS), 1);
    for (size_t i = 0; i < binding->node_alloc->n_cpus; i++)
        if (bits_has(binding->step_cpus, i) && !place--)
            bits_add(cpus, i);
}

bool binding_name_cpus(struct binding *binding, struct error *err)
{
    const struct bind_method *method = &binding->cpu_method;
    SCOPED(numbers, domains);
    SCOPED(buf, mask);
    list_places(binding, binding->step_cpus, BIND_LDOMS, &domains);
    for (uint32_t rank = 0; rank < binding->part->n_ranks && domains.count; rank++) {
        uint64_t *cpus = binding->tasks[rank].cpus;
        const struct numbers *members = method->entries.count ? bind_method_members(method, rank) : NULL;
        if (members && method->kind == BIND_LISTED)
            add_listed(binding, members, cpus);
        else if (members)
            add_places(binding, BIND_LDOMS, members->items, members->count, cpus);
        else if (method->kind == BIND_RANK_LDOM)
            add_places(binding, BIND_LDOMS, &domains.items[rank % domains.count], 1, cpus);
        else
            add_by_rank(binding, rank, cpus);
        if (!bits_count(cpus, CPU_WORDS)) {
            binding_format_mask(&mask, binding, binding->step_cpus);
            return FAIL(err, "CPU binding outside of job step allocation, allocated CPUs are: %s.", mask.data);
        }
    }
    return true;
}
