#include "lib/sched/books/free_index.h"

#include <assert.h>

/* How many idle nodes of one kind a list has met. */
struct twin_count {
    uint64_t list_number;
    uint32_t count;
};

struct free_index {
    const struct node *const *kinds; /* of each node */
    struct free_summary *nodes;
    uint32_t node_count;
    uint64_t *usable, *with_cpus, *with_gpus; /* sets of nodes; each is part of the one before */
    size_t words;                             /* in each set */
    uint64_t *like_first;                     /* the nodes that are of one kind with the first in their word */
    bool is_naive;
    struct twin_count *twins; /* for each kind */
    uint64_t list_number;
    struct numbers list;
};

struct free_index *free_index_new(const struct node_kinds *kinds, const struct pool *whole, size_t node_count)
{
    struct free_index *index = xcalloc(1, sizeof(*index));
    index->kinds = node_kinds_nodes(kinds);
    index->node_count = (uint32_t)node_count;
    index->words = divide_up(node_count, 64);
    index->nodes = xcalloc(node_count, sizeof(*index->nodes));
    index->usable = xcalloc(index->words, sizeof(uint64_t));
    index->with_cpus = xcalloc(index->words, sizeof(uint64_t));
    index->with_gpus = xcalloc(index->words, sizeof(uint64_t));
    index->like_first = xcalloc(index->words, sizeof(uint64_t));
    index->twins = xcalloc((size_t)node_kinds_count(kinds) * SLEEP_LEVELS, sizeof(*index->twins));
    for (uint32_t node = 0; node < node_count; node++) {
        index->nodes[node].kind = node_kinds_kind_of(kinds, node) * SLEEP_LEVELS + NODE_AWAKE;
        if (index->nodes[node].kind == index->nodes[node - node % 64].kind)
            bits_add(index->like_first, node);
        index->nodes[node].all_cpus = (uint16_t)whole[node].cpu_count;
        free_index_update(index, node, &whole[node], false, true);
    }
    return index;
}

void free_index_free(struct free_index *index)
{
    free(index->nodes);
    free(index->usable);
    free(index->with_cpus);
    free(index->with_gpus);
    free(index->like_first);
    free(index->twins);
    numbers_done(&index->list);
    free(index);
}

void free_index_be_naive(struct free_index *index)
{
    index->is_naive = true;
}

static void set_bit(uint64_t *bits, uint32_t bit, bool is_set)
{
    if (is_set)
        bits_add(bits, bit);
    else
        bits_drop(bits, bit);
}

static void summarize_gpus(const struct node *node, const struct pool *free, struct free_summary *summary)
{
    summary->gpus = (uint16_t)count_bits(free->gpus);
    summary->whole_gpus = 0;
    summary->billionths = summary->part_mb = 0;
    EACH_BIT (gpu, free->gpus) {
        uint32_t slices = free->slices[gpu];
        uint64_t mb = gpu_room_mb(&node->gpus[gpu], slices);
        summary->whole_gpus += slices == WHOLE_GPU;
        summary->billionths = MAX(summary->billionths, slices);
        summary->part_mb = MAX(summary->part_mb, (uint32_t)MIN(mb, UINT32_MAX));
    }
}

void free_index_update(struct free_index *index, uint32_t node, const struct pool *free, bool is_usable, bool is_idle)
{
    struct free_summary *summary = &index->nodes[node];
    summarize_gpus(index->kinds[node], free, summary);
    summary->cpus = (uint16_t)free->cpu_count;
    summary->mem_mb = free->mem_mb;
    summary->is_idle = is_idle;
    set_bit(index->usable, node, is_usable);
    set_bit(index->with_cpus, node, is_usable && summary->cpus);
    set_bit(index->with_gpus, node, is_usable && summary->cpus && summary->gpus);
}

void free_index_set_sleep(struct free_index *index, uint32_t node, enum node_sleep sleep)
{
    struct free_summary *nodes = index->nodes;
    uint32_t first = node - node % 64;
    nodes[node].kind += sleep - nodes[node].kind % SLEEP_LEVELS;
    uint32_t end = node == first ? MIN(first + 64, index->node_count) : node + 1;
    for (uint32_t changed = node; changed < end; changed++)
        set_bit(index->like_first, changed, nodes[changed].kind == nodes[first].kind);
}

const struct free_summary *free_index_summaries(const struct free_index *index)
{
    return index->nodes;
}

/* UINT32_MAX if placement tells idle nodes of one kind apart, by their names, features or switches. */
static uint32_t twins_worth_listing(const struct free_index *index, const struct demand *demand)
{
    const struct request *request = &demand->request;
    if (index->is_naive)
        return UINT32_MAX;
    if (demand->choices.count != 1 || demand->choices.items->quotas.count || demand->required.count)
        return UINT32_MAX;
    if (request->contiguous || (request->by_switches && !request_takes_one_node(request)))
        return UINT32_MAX;
    size_t most = demand_max_nodes(demand);
    if (most == SIZE_MAX && !request->wants_many_nodes)
        most = request->min_nodes;
    /* One more than the job can take shows placement that it has a choice. */
    return (uint32_t)MIN(most, UINT32_MAX - 1) + 1;
}

static void begin_list(struct free_index *index)
{
    index->list.count = 0;
    index->list_number++;
}

/* Returns how many of the kind the list had met before. */
static inline uint32_t count_twin(struct free_index *index, uint32_t kind)
{
    struct twin_count *twins = &index->twins[kind];
    if (twins->list_number != index->list_number)
        *twins = (struct twin_count){.list_number = index->list_number};
    return twins->count++;
}

static inline bool is_met_now(struct node_need need, const struct free_summary *node)
{
    return node_need_is_met(need, node, need.whole_gpus ? node->whole_gpus : node->gpus, node->cpus) &&
           node->mem_mb >= need.mem_mb && node->billionths >= need.billionths && node->part_mb >= need.part_mb;
}

struct numbers *free_index_list_free(struct free_index *index, const struct demand *demand)
{
    struct node_need need = index->is_naive ? (struct node_need){0} : node_need_of(&demand->request);
    const uint64_t *among = need.gpus ? index->with_gpus : index->with_cpus;
    if (demand->request.tenancy.jobs_per_cpu)
        among = index->usable;
    const uint64_t *members = demand->members;
    uint32_t max_twins = twins_worth_listing(index, demand);
    begin_list(index);
    for (size_t word = 0, words = index->words; word < words; word++) {
        EACH_BIT (bit, members[word] & among[word]) {
            uint32_t node = (uint32_t)(word * 64 + bit);
            const struct free_summary *summary = &index->nodes[node];
            if (!is_met_now(need, summary))
                continue;
            if (!summary->is_idle || count_twin(index, summary->kind) < max_twins)
                VEC_PUSH(&index->list, node);
        }
    }
    return &index->list;
}

struct numbers *free_index_list_whole(struct free_index *index, const struct demand *demand)
{
    uint32_t max_twins = twins_worth_listing(index, demand);
    begin_list(index);
    for (size_t word = 0; word < index->words; word++) {
        const struct twin_count *met = &index->twins[index->nodes[word * 64].kind];
        bool has_enough = met->list_number == index->list_number && met->count >= max_twins;
        EACH_BIT (bit, demand->members[word] & ~(has_enough ? index->like_first[word] : 0)) {
            uint32_t node = (uint32_t)(word * 64 + bit);
            if (count_twin(index, index->nodes[node].kind) < max_twins)
                VEC_PUSH(&index->list, node);
        }
    }
    return &index->list;
}

void free_index_check(const struct free_index *index, uint32_t node, const struct pool *free, bool is_usable,
                      bool is_idle)
{
    const struct free_summary *summary = &index->nodes[node];
    struct free_summary fresh;
    summarize_gpus(index->kinds[node], free, &fresh);
    assert(summary->gpus == fresh.gpus && summary->whole_gpus == fresh.whole_gpus);
    assert(summary->billionths == fresh.billionths && summary->part_mb == fresh.part_mb);
    assert(summary->cpus == free->cpu_count);
    assert(summary->mem_mb == free->mem_mb);
    assert(summary->is_idle == is_idle);
    assert(bits_has(index->usable, node) == is_usable);
    assert(bits_has(index->with_cpus, node) == (is_usable && free->cpu_count));
    assert(bits_has(index->with_gpus, node) == (is_usable && free->cpu_count && free->gpus));
}
