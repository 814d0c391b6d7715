#include "daemon/probe/known_cards.h"

#include "lib/base/dates.h"
#include "lib/model/hardware.h"
#include "lib/model/record.h"

static void forget_cards(struct known_card *known)
{
    VEC_EACH (card, &known->cards)
        record_free(card->found);
    VEC_FREE(&known->cards);
}

void known_cards_done(struct known_cards *all)
{
    VEC_EACH (known, all)
        forget_cards(known);
    VEC_FREE(all);
}

void known_cards_set_count(struct known_cards *all, size_t count)
{
    if (all->count == count)
        return;
    known_cards_done(all);
    while (all->count < count)
        VEC_PUSH(all, (struct known_card){0});
}

void known_card_ask(struct known_card *known, const struct vendor *vendor, size_t index, struct arena *arena,
                    struct cards *cards)
{
    size_t before = cards->count;
    known->is_held = true;
    known->vendor = vendor;
    known->is_silent = !vendor->identify(index, arena, cards);
    if (!known->is_silent)
        known->blamed_since_ms = 0;
    else if (!known->blamed_since_ms)
        known->blamed_since_ms = clock_steady_ms();
    known->is_listed = cards->count > before;
    if (known->is_listed)
        forget_cards(known);
    for (size_t i = before; i < cards->count; i++) {
        const struct card *card = &cards->items[i];
        VEC_PUSH(&known->cards, (struct card){
                                    .vendor = vendor,
                                    .index = index,
                                    .found = record_clone(card->found),
                                    .instance = card->instance,
                                    .links_up = card->links_up,
                                    .is_let_go = true,
                                    .is_watchable = card->is_watchable,
                                });
    }
}

void known_card_recall(const struct known_card *known, struct arena *arena, struct cards *cards)
{
    for (size_t i = 0; known->is_listed && i < known->cards.count; i++) {
        SCOPED(buf, packed);
        struct card card = known->cards.items[i];
        record_pack(&packed, card.found);
        card.found = record_unpack(&found_gpu__descriptor, arena, buf_text(&packed), packed.size);
        VEC_PUSH(cards, card);
    }
}

void known_cards_excuse_silence(struct known_cards *all)
{
    VEC_EACH (known, all)
        if ((known->is_held && known->is_listed) || all->count == 1)
            return;
    VEC_EACH (known, all)
        known->blamed_since_ms = 0;
}

bool known_card_is_lost(const struct known_card *known, uint32_t patience_s)
{
    return known->blamed_since_ms && clock_steady_ms() - known->blamed_since_ms >= (int64_t)MAX(patience_s, 1) * 1000;
}

void cards_recall_wiring(const struct cards *cards, const Hardware *before, struct arena *arena)
{
    for (size_t i = 0; i < cards->count; i++) {
        FoundGpu *found = cards->items[i].found;
        int was = cards->items[i].is_let_go ? hardware_find_gpu(before, found->uuid) : -1;
        if (was < 0)
            continue;
        const FoundGpu *old = before->gpus[was];
        found->near_cpus = arena_copy(arena, old->near_cpus, old->n_near_cpus * sizeof(*old->near_cpus));
        found->n_near_cpus = old->n_near_cpus;
        for (size_t j = 0; j < cards->count; j++) {
            int other = hardware_find_gpu(before, cards->items[j].found->uuid);
            if (other < 0)
                continue;
            found->links[j] = cards->items[j].found->links[i] = old->links[other];
            found->paths[j] = cards->items[j].found->paths[i] = old->paths[other];
        }
    }
}
