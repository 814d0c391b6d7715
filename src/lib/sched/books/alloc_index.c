#include "lib/sched/books/alloc_index.h"

#include <assert.h>
#include <math.h>

void alloc_index_init(struct alloc_index *index, size_t node_count)
{
    *index = (struct alloc_index){.nodes = xcalloc(node_count, sizeof(*index->nodes)), .node_count = node_count};
}

void alloc_index_done(struct alloc_index *index)
{
    for (size_t i = 0; i < index->node_count; i++) {
        free(index->nodes[i].gpu_ends);
        VEC_FREE(&index->nodes[i]);
    }
    VEC_EACH (counter, &index->counters)
        VEC_FREE(&counter->holders);
    VEC_FREE(&index->counters);
    VEC_FREE(&index->all);
    VEC_FREE(&index->ends);
    free(index->nodes);
}

bool alloc_index_has(const struct alloc_index *index, const struct alloc *alloc)
{
    return alloc->index < index->all.count && index->all.items[alloc->index] == alloc;
}

/* Where the alloc's ends are, or belong. Ends at one time are ordered by address only so that they can be found. */
static size_t find_ends(const struct alloc_index *index, const struct alloc *alloc)
{
    int64_t time = alloc_end(alloc, 0);
    size_t low = 0;
    for (size_t high = index->ends.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct part_end *end = &index->ends.items[middle];
        if (end->time < time || (end->time == time && (uintptr_t)end->alloc < (uintptr_t)alloc))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_ends(struct alloc_index *index, const struct alloc *alloc)
{
    size_t count = alloc->placement.count;
    if (!count)
        return;
    size_t at = find_ends(index, alloc);
    size_t later = index->ends.count - at;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&index->ends, (struct part_end){0});
    struct part_end *gap = &index->ends.items[at];
    memmove(gap + count, gap, later * sizeof(*gap));
    VEC_EACH (part, &alloc->placement) {
        *gap++ = (struct part_end){
            .time = alloc_end(alloc, 0),
            .alloc = alloc,
            .node = part->node,
            .gpus = (uint16_t)count_bits(part->pool.gpus),
            .cpus = (uint16_t)part->pool.cpu_count,
        };
    }
}

static void remove_ends(struct alloc_index *index, const struct alloc *alloc)
{
    size_t count = alloc->placement.count;
    if (!count)
        return;
    size_t at = find_ends(index, alloc);
    index->ends.count -= count;
    memmove(&index->ends.items[at], &index->ends.items[at + count], (index->ends.count - at) * sizeof(struct part_end));
}

static struct node_entry *find_entry(const struct node_entries *entries, const struct alloc *alloc)
{
    struct node_entry *entry = entries->items;
    while (entry->alloc != alloc)
        entry++;
    return entry;
}

static void note_gpu_ends(int64_t *ends, const struct node_entry *entry, uint64_t gpus)
{
    EACH_BIT (gpu, (entry->gpus | entry->shared_gpus) & gpus)
        ends[gpu] = MAX(ends[gpu], entry->end);
}

static void find_gpu_ends(const struct node_entries *entries, uint64_t gpus, int64_t *ends)
{
    EACH_BIT (gpu, gpus)
        ends[gpu] = 0;
    VEC_EACH (entry, entries)
        note_gpu_ends(ends, entry, gpus);
}

/* Of those GPUs. */
static void renew_gpu_ends(struct node_entries *entries, uint64_t gpus)
{
    if (entries->gpu_ends)
        find_gpu_ends(entries, gpus, entries->gpu_ends);
}

const int64_t *alloc_index_gpu_ends(const struct alloc_index *index, uint32_t node, uint64_t gpus,
                                    int64_t scratch[NODE_MAX_GPUS])
{
    if (index->nodes[node].gpu_ends)
        return index->nodes[node].gpu_ends;
    find_gpu_ends(&index->nodes[node], gpus, scratch);
    return scratch;
}

static void add_entry(struct node_entries *entries, const struct node_entry *entry)
{
    VEC_PUSH(entries, *entry);
    if (entries->gpu_ends) {
        note_gpu_ends(entries->gpu_ends, entry, UINT64_MAX);
    } else if (entry->shared_gpus) {
        entries->gpu_ends = xcalloc(NODE_MAX_GPUS, sizeof(*entries->gpu_ends));
        renew_gpu_ends(entries, UINT64_MAX);
    }
}

void alloc_index_set_end(struct alloc_index *index, struct alloc *alloc, int64_t end)
{
    remove_ends(index, alloc);
    alloc->end = end;
    add_ends(index, alloc);
    VEC_EACH (part, &alloc->placement) {
        VEC_EACH (entry, &index->nodes[part->node])
            entry->end = alloc_end(entry->alloc, 0);
        renew_gpu_ends(&index->nodes[part->node], UINT64_MAX);
    }
}

static void note_slices(struct node_entry *entry)
{
    const uint32_t *slices = entry->part->pool.slices;
    for (size_t gpu = 0; entry->part->sharing && gpu < NODE_MAX_GPUS; gpu++) {
        if (!slices[gpu])
            continue;
        entry->slices = entry->shared_gpus ? MIN(entry->slices, slices[gpu]) : slices[gpu];
        entry->shared_gpus |= BIT(gpu);
    }
}

void alloc_index_add(struct alloc_index *index, struct alloc *alloc)
{
    add_ends(index, alloc);
    alloc->index = index->all.count;
    VEC_PUSH(&index->all, alloc);
    index->sharers += alloc->tenant.terms.jobs_per_cpu != 0;
    index->keepers += alloc->tenant.terms.keeps_out_users;
    index->by_gpu_company[alloc->tenant.terms.gpu_company]++;
    VEC_EACH (part, &alloc->placement) {
        struct node_entry entry = {
            .alloc = alloc,
            .part = part,
            .gpus = part->pool.gpus,
            .start = alloc->start,
            .end = alloc_end(alloc, 0),
            .cpus = part->pool.cpu_count,
            .uid = alloc->tenant.uid,
            .gpu_company = (uint8_t)alloc->tenant.terms.gpu_company,
            .binds_others = tenant_binds_others(&alloc->tenant),
        };
        note_slices(&entry);
        add_entry(&index->nodes[part->node], &entry);
    }
    VEC_EACH (use, &alloc->limit_uses) {
        while (index->counters.count <= use->counter)
            VEC_PUSH(&index->counters, (struct limit_counter){0});
        struct limit_counter *counter = &index->counters.items[use->counter];
        VEC_PUSH(&counter->holders, alloc);
        counter->sum += use->amount;
    }
}

void alloc_index_remove(struct alloc_index *index, struct alloc *alloc)
{
    assert(alloc_index_has(index, alloc));
    remove_ends(index, alloc);
    index->all.items[index->all.count - 1]->index = alloc->index;
    VEC_SWAP_OUT(&index->all, alloc->index);
    index->sharers -= alloc->tenant.terms.jobs_per_cpu != 0;
    index->keepers -= alloc->tenant.terms.keeps_out_users;
    index->by_gpu_company[alloc->tenant.terms.gpu_company]--;
    VEC_EACH (part, &alloc->placement) {
        struct node_entries *entries = &index->nodes[part->node];
        size_t at = (size_t)(find_entry(entries, alloc) - entries->items);
        uint64_t gpus = entries->items[at].gpus | entries->items[at].shared_gpus;
        VEC_SWAP_OUT(entries, at);
        renew_gpu_ends(entries, gpus);
    }
    VEC_EACH (use, &alloc->limit_uses) {
        struct limit_counter *counter = &index->counters.items[use->counter];
        VEC_DROP(&counter->holders, alloc);
        /* Rounding errors must not outlive the last holder. */
        counter->sum = counter->holders.count ? counter->sum - use->amount : 0;
    }
}

const struct limit_counter *alloc_index_counter(const struct alloc_index *index, uint32_t counter)
{
    static const struct limit_counter unused;
    return counter < index->counters.count ? &index->counters.items[counter] : &unused;
}

/* Returns how many entries there are. */
static size_t check_entries(const struct alloc_index *index)
{
    size_t count = 0;
    for (uint32_t node = 0; node < index->node_count; node++) {
        count += index->nodes[node].count;
        if (index->nodes[node].gpu_ends) {
            int64_t ends[NODE_MAX_GPUS];
            find_gpu_ends(&index->nodes[node], UINT64_MAX, ends);
            assert(memcmp(ends, index->nodes[node].gpu_ends, sizeof(ends)) == 0);
        }
        VEC_EACH (entry, &index->nodes[node]) {
            assert(alloc_index_has(index, entry->alloc));
            assert(entry->part->node == node);
            assert(entry->gpus == entry->part->pool.gpus && entry->cpus == entry->part->pool.cpu_count);
            assert(entry->start == entry->alloc->start && entry->end == alloc_end(entry->alloc, 0));
        }
    }
    return count;
}

static void check_counters(const struct alloc_index *index)
{
    double *sums = xcalloc(index->counters.count + 1, sizeof(*sums));
    size_t uses = 0;
    size_t holders = 0;
    VEC_EACH (alloc, &index->all) {
        uses += (*alloc)->limit_uses.count;
        VEC_EACH (use, &(*alloc)->limit_uses) {
            assert(use->counter < index->counters.count);
            sums[use->counter] += use->amount;
        }
    }
    for (uint32_t number = 0; number < index->counters.count; number++) {
        const struct limit_counter *counter = &index->counters.items[number];
        holders += counter->holders.count;
        assert(fabs(counter->sum - sums[number]) <= 1e-6 * MAX(1, sums[number]));
        VEC_EACH (holder, &counter->holders)
            assert(alloc_index_has(index, *holder));
    }
    assert(holders == uses);
    free(sums);
}

void alloc_index_check(const struct alloc_index *index)
{
    size_t parts = 0;
    size_t sharers = 0;
    size_t keepers = 0;
    size_t by_gpu_company[COUNT(index->by_gpu_company)] = {0};
    VEC_EACH (alloc, &index->all) {
        assert(alloc_index_has(index, *alloc));
        parts += (*alloc)->placement.count;
        sharers += (*alloc)->tenant.terms.jobs_per_cpu != 0;
        keepers += (*alloc)->tenant.terms.keeps_out_users;
        by_gpu_company[(*alloc)->tenant.terms.gpu_company]++;
    }
    assert(sharers == index->sharers && keepers == index->keepers);
    assert(memcmp(by_gpu_company, index->by_gpu_company, sizeof(by_gpu_company)) == 0);
    size_t entries = check_entries(index);
    assert(entries == parts);
    assert(index->ends.count == parts);
    VEC_EACH (end, &index->ends) {
        assert(end->time == alloc_end(end->alloc, 0));
        assert(end == index->ends.items || end[-1].time <= end->time);
    }
    check_counters(index);
}
