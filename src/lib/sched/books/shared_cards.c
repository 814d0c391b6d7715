#include "lib/sched/books/shared_cards.h"

int64_t shared_cards_clear_at(const struct books_view *books, uint32_t node, struct node_need need)
{
    uint64_t serving = books->serving[node].gpus;
    int64_t scratch[NODE_MAX_GPUS];
    int64_t earliest = NEVER;
    if (!need.whole_gpus || books->is_naive || !books_have_parts(books))
        return 0;
    const int64_t *ends = alloc_index_gpu_ends(&books->held, node, serving, scratch);
    if (need.gpus == count_bits(serving)) {
        int64_t latest = 0;
        EACH_BIT (gpu, serving)
            latest = MAX(latest, ends[gpu]);
        return latest;
    }
    EACH_BIT (gpu, serving) {
        uint32_t clear = 0;
        EACH_BIT (other, serving)
            clear += ends[other] <= ends[gpu];
        if (clear >= need.gpus)
            earliest = MIN(earliest, ends[gpu]);
    }
    return earliest;
}

static inline void close_gpus(struct shared_cards *cards, const struct node_entry *entry)
{
    cards->open &= ~(entry->gpus | (cards->need.whole_gpus ? entry->shared_gpus : 0));
    if (cards->own && (cards->open & entry->shared_gpus))
        cards->open &= ~gpus_closed_by(cards->books->cluster, cards->node,
                                       company_between(cards->own, entry->uid, entry->gpu_company), entry->shared_gpus);
}

static inline void take(struct shared_cards *cards, const struct node_entry *entry)
{
    close_gpus(cards, entry);
    EACH_BIT (gpu, entry->shared_gpus)
        cards->taken[gpu] += entry->slices;
}

void shared_cards_begin(struct shared_cards *cards, const struct books_view *books, uint32_t node,
                        const struct tenant *own, struct node_need need, int64_t time)
{
    cards->books = books;
    cards->node = &books->cluster->nodes.items[node];
    cards->own = books_may_close_gpus_to(books, &own->terms) ? own : NULL;
    cards->need = need;
    cards->open = books->serving[node].gpus;
    memset(cards->taken, 0, cards->node->gpu_count * sizeof(*cards->taken));

    const int64_t *ends = books->held.nodes[node].gpu_ends;
    if (need.whole_gpus && ends) {
        EACH_BIT (gpu, cards->open)
            cards->open &= ends[gpu] > time ? ~BIT(gpu) : UINT64_MAX;
        return;
    }
    *books->effort += books->held.nodes[node].count * EFFORT_OF_AN_END / 2;
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->end > time)
            take(cards, entry);
}

void shared_cards_take(struct shared_cards *cards, const struct node_entry *entry)
{
    take(cards, entry);
}

void shared_cards_take_later(struct shared_cards *cards, const struct node_entry *entry)
{
    close_gpus(cards, entry);
}

bool shared_cards_might_serve(const struct shared_cards *cards)
{
    if (cards->need.whole_gpus)
        return count_bits(cards->open) >= cards->need.gpus;
    EACH_BIT (gpu, cards->open) {
        uint32_t free = WHOLE_GPU - (uint32_t)MIN(cards->taken[gpu], WHOLE_GPU);
        if (free >= cards->need.billionths && gpu_room_mb(&cards->node->gpus[gpu], free) >= cards->need.part_mb)
            return true;
    }
    return false;
}
