#include "sched/step_share.h"

#include "model/binding.h"
#include "model/record.h"
#include "sched/gpus.h"

void step_pick_gpus(const struct step_source *source, uint32_t count, uint32_t per_task, StepShare *part)
{
    const Share *share = source->share;
    struct gpu_search search = {.topology = source->node->topology, .count = count};
    EACH_BIT (gpu, source->free_gpus)
        search.free |= node_gpu_bit(source->node, share->gpus[gpu]->visible);
    search.among = search.free;
    uint64_t left = count < count_bits(search.free) ? gpus_choose(&search) : search.free;
    while (left) {
        search.free = search.among = left;
        search.count = per_task;
        uint64_t group = per_task > 1 && per_task < count_bits(left) ? gpus_choose(&search) : left;
        EACH_BIT (gpu, source->free_gpus)
            if (group & node_gpu_bit(source->node, share->gpus[gpu]->visible))
                RECORD_APPEND(part, gpus, (uint32_t)gpu);
        left &= ~group;
    }
}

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

void step_pick_cpus(const struct step_source *source, const Step *step, uint32_t tasks, StepShare *part)
{
    SCOPED(arena, arena);
    struct picking picking = {share_locate_cpus(&arena, source->node, source->share), source->share->n_cpus,
                              .missing = part->cpus};
    uint64_t gpus = 0;
    memcpy(picking.busy, source->busy_cpus, sizeof(picking.busy));
    if (step->tasks_per_socket || step->socket_turns >= TURNS__CYCLIC_TURNS)
        pick_by_socket(&picking, step, tasks);
    for (size_t i = 0; i < part->n_gpus; i++) {
        uint32_t before = (uint32_t)(part->cpus * i / part->n_gpus),
                 after = (uint32_t)(part->cpus * (i + 1) / part->n_gpus);
        pick(&picking, BIT(part->gpus[i]), ANY_SOCKET, after - before);
        gpus |= BIT(part->gpus[i]);
    }
    pick(&picking, gpus, ANY_SOCKET, picking.missing);
    pick(&picking, 0, ANY_SOCKET, picking.missing);
    for (uint32_t i = 0; i < picking.count; i++)
        if (bits_has(picking.picked, i))
            RECORD_APPEND(part, cpu_list, i);
}
