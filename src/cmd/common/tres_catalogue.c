#include "cmd/common/tres_catalogue.h"

static const char *const fixed[] = {"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages"};

enum { FIRST_ADDED_ID = 1001 };

static void offer_limited(struct tres_list *catalogue, Limit *const *limits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*limits[i]->tres)
            tres_offer(catalogue, limits[i]->tres, 0);
}

void tres_catalogue_fill(struct tres_list *catalogue, const AccountList *list)
{
    SCOPED(arena, arena);
    SCOPED(words, tracked);
    SCOPED(tres_list, totals);
    const Accounts *accounts = list->accounts;
    tres_parse(list->tres, TRES_COUNTS, &totals, &(struct error){0});
    tres_offer(&totals, "billing", tres_get(&totals, "cpu"));
    for (size_t i = 0; i < COUNT(fixed); i++)
        tres_offer(catalogue, fixed[i], tres_get(&totals, fixed[i]));
    text_split(&arena, list->tracked_tres, ",", &tracked);
    VEC_EACH (name, &tracked)
        tres_offer(catalogue, *name, tres_get(&totals, *name));
    if (tres_get(&totals, "gres/gpu") > 0 || list_has_ignoring_case(list->tracked_tres, "gres/gpu")) {
        tres_offer(catalogue, "gres/gpu", tres_get(&totals, "gres/gpu"));
        tres_offer(catalogue, "gres/gpumem", 0);
        tres_offer(catalogue, "gres/gpuutil", 0);
    }
    VEC_EACH (tres, &totals)
        tres_offer(catalogue, tres->name, tres->count);
    for (size_t i = 0; i < accounts->n_associations; i++)
        offer_limited(catalogue, accounts->associations[i]->limits, accounts->associations[i]->n_limits);
    for (size_t i = 0; i < accounts->n_qos; i++)
        offer_limited(catalogue, accounts->qos[i]->limits, accounts->qos[i]->n_limits);
}

uint32_t tres_catalogue_id(const struct tres_list *catalogue, const struct tres *tres)
{
    size_t index = (size_t)(tres - catalogue->items);
    return (uint32_t)(index < COUNT(fixed) ? index + 1 : index - COUNT(fixed) + FIRST_ADDED_ID);
}
