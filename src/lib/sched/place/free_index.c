/* An index of what is free, so that a search looks only at nodes that might serve. */
#include "lib/sched/internal.h"

/* All that placement can see of a node, apart from its place in the network. */
static void describe_node(const struct node *node, const struct pool *whole, struct buf *key)
{
    const uint64_t facts[] = {(uintptr_t)node->topology,
                              node->sockets,
                              node->cores_per_socket,
                              node->threads_per_core,
                              node->cpus,
                              node->cpus_per_core,
                              node->weight,
                              node->mem_mb,
                              node->tmp_mb,
                              node->sharing,
                              node->shares_one_gpu,
                              node->cores_kept_per_gpu,
                              node->mig_gpus};
    buf_add(key, facts, sizeof(facts));
    buf_add(key, whole, offsetof(struct pool, cpu_count));
    for (const struct gpu *gpu = node->gpus; gpu && gpu < node->gpus + node->gpu_count; gpu++) {
        const uint64_t more[] = {gpu->type, gpu->found_types[0], gpu->found_types[1], gpu->mem_mb};
        buf_add(key, more, sizeof(more));
    }
}

void stock_init(struct sched *sched)
{
    SCOPED(map, kinds);
    struct stock *stock = &sched->stock;
    size_t count = sched->cluster->nodes.count;
    stock->words = divide_up(count, 64);
    stock->nodes = xcalloc(count, sizeof(*stock->nodes));
    stock->with_gpus = xcalloc(stock->words, sizeof(uint64_t));
    stock->with_cpus = xcalloc(stock->words, sizeof(uint64_t));
    for (uint32_t node = 0; node < count; node++) {
        SCOPED(buf, key);
        describe_node(&sched->cluster->nodes.items[node], &sched->whole[node], &key);
        const struct spare *twin = map_get(&kinds, key.data, key.size);
        stock->nodes[node].kind = twin ? twin->kind : stock->kind_count++;
        stock->nodes[node].all_cpus = (uint16_t)sched->whole[node].cpu_count;
        if (!twin)
            map_put(&kinds, key.data, key.size, &stock->nodes[node]);
    }
    stock->listed = xcalloc(stock->kind_count, sizeof(*stock->listed));
}

void stock_done(struct stock *stock)
{
    free(stock->nodes);
    free(stock->with_gpus);
    free(stock->with_cpus);
    free(stock->listed);
    numbers_done(&stock->list);
}

void stock_note(struct sched *sched, uint32_t node)
{
    struct stock *stock = &sched->stock;
    struct spare *spare = &stock->nodes[node];
    const struct pool *free = &sched->free[node];
    spare->gpus = (uint16_t)count_bits(free->gpus);
    spare->cpus = (uint16_t)free->cpu_count;
    spare->mem_mb = free->mem_mb;
    spare->is_idle =
        !sched->held.nodes[node].count && !sched->booked.nodes[node].count && free->gpus == sched->whole[node].gpus;
    bool serves = sched->usable[node] && spare->cpus;
    (serves ? bits_add : bits_drop)(stock->with_cpus, node);
    (serves && spare->gpus ? bits_add : bits_drop)(stock->with_gpus, node);
}

struct need need_of(const struct request *request)
{
    struct portion least = least_portion(request);
    if (request_takes_one_node(request))
        least = (struct portion){request->tasks ? request->tasks : least.tasks, request->job_gpus.count};
    if (request->arbitrary)
        least.tasks = 1;
    uint64_t gpus = request_gpus_on_node(request, least.tasks) + least.job_gpus,
             cpus = (uint64_t)(request->overcommit ? 1 : least.tasks) * request->cpus_per_task;
    cpus = MIN(MAX(cpus, MAX(gpus * request->cpus_per_gpu, request->min_cpus)), NODE_MAX_CPUS + 1);
    gpus = MIN(gpus, NODE_MAX_GPUS + 1);
    uint64_t times = request->mem_basis == MEMORY_BASIS__PER_CPU   ? cpus
                     : request->mem_basis == MEMORY_BASIS__PER_GPU ? gpus
                                                                   : request->mem_basis == MEMORY_BASIS__PER_NODE;
    return (struct need){(uint32_t)MAX(gpus, request->slices.sharing != 0), (uint32_t)cpus, request->mem_mb * times,
                         request->exclusive};
}

/* Of idle nodes that are alike, the lowest are chosen. One more than it can take shows that there is a choice. */
static uint32_t twins_worth_listing(const struct demand *demand)
{
    const struct request *request = &demand->request;
    if (demand->choices.count != 1 || demand->choices.items->quotas.count || demand->required.count ||
        request->contiguous || (request->by_switches && !request_takes_one_node(request)))
        return UINT32_MAX;
    size_t most = demand_max_nodes(demand);
    return (uint32_t)MIN(most == SIZE_MAX && !request->wants_many_nodes ? request->min_nodes : most, UINT32_MAX - 1) +
           1;
}

static struct numbers *list(struct sched *sched, const struct demand *demand, const uint64_t *among, struct need need)
{
    struct stock *stock = &sched->stock;
    uint32_t max_twins = sched->is_naive ? UINT32_MAX : twins_worth_listing(demand);
    stock->list.count = 0;
    stock->listings++;
    for (size_t word = 0; word < stock->words; word++) {
        EACH_BIT (bit, demand->members[word] & (among ? among[word] : UINT64_MAX)) {
            const struct spare *spare = &stock->nodes[word * 64 + bit];
            if (among && (!need_is_met(need, spare, spare->gpus, spare->cpus) || spare->mem_mb < need.mem_mb))
                continue;
            struct listed *twins = !among || spare->is_idle ? &stock->listed[spare->kind] : NULL;
            if (twins && twins->in != stock->listings)
                *twins = (struct listed){stock->listings};
            if (!twins || twins->count++ < max_twins)
                VEC_PUSH(&stock->list, (uint32_t)(word * 64 + bit));
        }
    }
    return &stock->list;
}

struct numbers *stock_list_free(struct sched *sched, const struct demand *demand)
{
    struct need need = sched->is_naive ? (struct need){0} : need_of(&demand->request);
    return list(sched, demand, need.gpus ? sched->stock.with_gpus : sched->stock.with_cpus, need);
}

struct numbers *stock_list_whole(struct sched *sched, const struct demand *demand)
{
    return list(sched, demand, NULL, (struct need){0});
}
