#include "lib/sched/backfill/shared_cards.h"

/* What is taken of one node's GPUs. */
struct cards {
    const struct node *node;
    uint64_t open; /* in service, and no job's whole */
    uint64_t taken[NODE_MAX_GPUS];
};

int64_t shared_cards_clear_at(const struct books_view *books, uint32_t node, struct node_need need)
{
    uint64_t serving = books->serving[node].gpus;
    int64_t ends[NODE_MAX_GPUS];
    int64_t earliest = NEVER;
    if (!need.whole_gpus || books->is_naive || !books_have_parts(books))
        return 0;
    EACH_BIT (gpu, serving)
        ends[gpu] = 0;
    VEC_EACH (entry, &books->held.nodes[node])
        EACH_BIT (gpu, (entry->gpus | entry->shared_gpus) & serving)
            ends[gpu] = MAX(ends[gpu], entry->end);
    EACH_BIT (gpu, serving) {
        uint32_t clear = 0;
        EACH_BIT (other, serving)
            clear += ends[other] <= ends[gpu];
        if (clear >= need.gpus)
            earliest = MIN(earliest, ends[gpu]);
    }
    return earliest;
}

static void take(struct cards *cards, const struct node_entry *entry)
{
    cards->open &= ~entry->gpus;
    EACH_BIT (gpu, entry->shared_gpus)
        cards->taken[gpu] += entry->slices;
}

static void take_held(struct cards *cards, const struct books_view *books, uint32_t node, int64_t time)
{
    cards->node = &books->cluster->nodes.items[node];
    cards->open = books->serving[node].gpus;
    memset(cards->taken, 0, cards->node->gpu_count * sizeof(*cards->taken));
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->end > time)
            take(cards, entry);
}

static bool meets(const struct cards *cards, struct node_need need)
{
    uint32_t count = 0;
    EACH_BIT (gpu, cards->open) {
        uint32_t free = WHOLE_GPU - (uint32_t)MIN(cards->taken[gpu], WHOLE_GPU);
        if (need.whole_gpus)
            count += free == WHOLE_GPU;
        else
            count += free >= need.billionths && gpu_room_mb(&cards->node->gpus[gpu], free) >= need.part_mb;
    }
    return count >= need.gpus;
}

bool shared_cards_might_serve_at(const struct books_view *books, uint32_t node, struct node_need need, int64_t time)
{
    struct cards cards;
    take_held(&cards, books, node, time);
    return meets(&cards, need);
}

/* A part that is booked later in the window may take the place of one that ends. So it closes its GPU only to a job
 * that needs all of it. */
bool shared_cards_might_serve(const struct window *window, uint32_t node, struct node_need need)
{
    const struct alloc *own = window->own;
    struct cards cards;
    take_held(&cards, window->books, node, own->start);
    VEC_EACH (entry, &window->books->booked.nodes[node]) {
        if (entry->start >= own->end || entry->end <= own->start || !window_gives_way_to(window, entry->alloc))
            continue;
        if (need.whole_gpus || entry->start <= own->start)
            take(&cards, entry);
        else
            cards.open &= ~entry->gpus;
    }
    return meets(&cards, need);
}
