#include "lib/steps/cpus.h"

#include "lib/launch/binding.h"
#include "lib/model/record.h"

struct picking {
    Cpu *const *cpus;
    size_t count;
    uint64_t busy[CPU_WORDS], picked[CPU_WORDS];
    uint32_t missing;
};

enum { ANY_SOCKET = -1 };

/* Those near one of `gpus`, or all if that is 0. */
static void pick(struct picking *picking, uint64_t gpus, int socket, uint32_t wanted)
{
    for (size_t i = 0; i < picking->count && wanted && picking->missing; i++) {
        const Cpu *cpu = picking->cpus[i];
        if (bits_has(picking->busy, i) || (gpus && !(cpu->near_gpus & gpus)) ||
            (socket != ANY_SOCKET && cpu->socket != (uint32_t)socket))
            continue;
        bits_add(picking->busy, i);
        bits_add(picking->picked, i);
        picking->missing--;
        wanted--;
    }
}

static void pick_by_socket(struct picking *picking, const Step *step, uint32_t tasks)
{
    uint64_t sockets = 0;
    for (size_t i = 0; i < picking->count; i++)
        sockets |= bits_has(picking->busy, i) ? 0 : BIT(picking->cpus[i]->socket);
    uint64_t each = step->tasks_per_socket ? step->tasks_per_socket : divide_up(tasks, MAX(count_bits(sockets), 1));
    uint32_t share = (uint32_t)MIN(divide_up(picking->missing * each, tasks), picking->missing);
    if (step->socket_turns == TURNS__FCYCLIC_TURNS)
        share = (uint32_t)divide_up(picking->missing, MAX(count_bits(sockets), 1));
    EACH_BIT (socket, sockets)
        pick(picking, 0, (int)socket, share);
}

/* Leaves out those that no task will see. */
static void list_used_gpus(const struct step_source *source, const Step *step, const char *gpu_bind, uint32_t tasks,
                           const StepAlloc *part, struct numbers *gpus)
{
    StepAlloc ranked = *part;
    SCOPED(binding, binding);
    ranked.n_ranks = tasks;
    binding = (struct binding){.node_alloc = source->node_alloc, .step = step, .part = &ranked};
    uint64_t used = binding_give_gpus(&binding, gpu_bind) ? 0 : UINT64_MAX;
    for (uint32_t rank = 0; binding.tasks && rank < tasks; rank++)
        used |= binding.tasks[rank].gpus;
    for (size_t i = 0; i < part->n_gpus; i++)
        if (used & BIT(part->gpus[i]))
            VEC_PUSH(gpus, part->gpus[i]);
}

void step_pick_cpus(const struct step_source *source, const Step *step, const char *gpu_bind, uint32_t tasks,
                    StepAlloc *part)
{
    SCOPED(arena, arena);
    struct picking picking = {.cpus = node_alloc_locate_cpus(&arena, source->node, source->node_alloc),
                              .count = source->node_alloc->n_cpus,
                              .missing = part->cpus};
    uint64_t gpus = 0;
    memcpy(picking.busy, source->busy_cpus, sizeof(picking.busy));
    if (step->tasks_per_socket || step->socket_turns >= TURNS__CYCLIC_TURNS)
        pick_by_socket(&picking, step, tasks);
    SCOPED(numbers, used);
    list_used_gpus(source, step, gpu_bind, tasks, part, &used);
    for (size_t i = 0; i < used.count; i++) {
        pick(&picking, BIT(used.items[i]), ANY_SOCKET,
             (uint32_t)(part->cpus * (i + 1) / used.count - part->cpus * i / used.count));
        gpus |= BIT(used.items[i]);
    }
    pick(&picking, gpus, ANY_SOCKET, picking.missing);
    pick(&picking, 0, ANY_SOCKET, picking.missing);
    for (uint32_t i = 0; i < picking.count; i++)
        if (bits_has(picking.picked, i))
            RECORD_APPEND(part, cpu_list, i);
}
