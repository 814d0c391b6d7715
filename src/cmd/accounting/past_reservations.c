#include "cmd/accounting/past_reservations.h"

#include "lib/base/hostlist.h"
#include "lib/format/nodes/reservations.h"
#include "lib/model/tres.h"
#include "lib/policy/sacctmgr/selection.h"

/* The controller takes up to 2,000 cuts. */
enum { RESERVATIONS_IN_A_QUESTION = 500 };

void found_reservations_done(struct found_reservations *found)
{
    VEC_FREE(found);
}

static bool has_any_node(const Reservation *reservation, const struct map *nodes)
{
    for (size_t i = 0; i < reservation->n_node_allocs; i++)
        if (map_get_text(nodes, reservation->node_allocs[i]->node))
            return true;
    return !nodes->count;
}

/* Entries that start with - keep out, and a list that has only those lets all others in. */
static bool lets_in(const char *list, bool is_named, bool is_barred)
{
    return !*list || is_named || (*list == '-' && !is_barred);
}

static const char *list_associations(const struct tree *tree, const Reservation *reservation, struct arena *arena)
{
    SCOPED(buf, ids);
    for (size_t i = 0; (*reservation->users || *reservation->accounts) && i < tree->record->n_associations; i++) {
        SCOPED(arena, names);
        const Association *place = tree->record->associations[i];
        if (*reservation->users && !*place->user)
            continue;
        if (lets_in(reservation->users, list_has(reservation->users, place->user),
                    list_has(reservation->users, arena_printf(&names, "-%s", place->user))) &&
            lets_in(reservation->accounts, tree_is_within(tree, place, reservation->accounts),
                    list_has(reservation->accounts, arena_printf(&names, "-%s", place->account))))
            buf_printf(&ids, "%s%u", ids.size ? "," : "", place->id);
    }
    return arena_strdup(arena, buf_text(&ids));
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void add_use(struct found_reservation *found, const UsageRow *row, struct arena *arena)
{
    uint32_t id;
    int64_t period = row->n_keys == 2 ? strtoll(row->keys[1], NULL, 10) : 0;
    if (row->n_keys != 2 || !parse_u32(row->keys[0], &id) || id != found->record->id)
        return;
    if (period < found->record->start_time || period >= found->record->end_time)
        return;
    for (size_t i = 0; i < row->n_held; i++)
        spent_add(arena, (Spent ***)&found->used, &found->used_count, row->held[i]->what, row->held[i]->seconds);
}

/* The periods are cut wherever one of them starts or ends, so that those of one id are told apart. */
static bool fetch_use(struct client *client, struct found_reservation *found, size_t count, struct error *err)
{
    ListUsage request = LIST_USAGE__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    int64_t *times = ARENA_NEW(&client->arena, int64_t, 2 * count);
    for (size_t i = 0; i < count; i++) {
        times[2 * i] = found[i].record->start_time;
        times[2 * i + 1] = found[i].record->end_time;
    }
    sort(times, 2 * count, sizeof(*times), by_time);
    request.cuts = times;
    for (size_t i = 0; i < 2 * count; i++)
        if (!i || times[i] != times[request.n_cuts - 1])
            times[request.n_cuts++] = times[i];
    request.filter = &filter;
    request.by = (ListUsage__Key[]){LIST_USAGE__KEY__reservation, LIST_USAGE__KEY__period};
    request.n_by = 2;
    const Message *answer =
        client_call(client, MESSAGE(LIST_USAGE, list_usage, &request), MESSAGE__BODY_USAGE_TABLE, err);
    for (size_t i = 0; answer && i < answer->usage_table->n_rows; i++)
        for (size_t j = 0; j < count; j++)
            add_use(&found[j], answer->usage_table->rows[i], &client->arena);
    return answer != NULL;
}

static bool fetch_all(struct client *client, const struct reservation_search *search, struct found_reservations *found,
                      struct error *err)
{
    ListUsage request = LIST_USAGE__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    request.filter = &filter;
    request.cuts = (int64_t[]){search->since, search->until};
    request.n_cuts = 2;
    request.reservations = true;
    const Message *past =
        client_call(client, MESSAGE(LIST_USAGE, list_usage, &request), MESSAGE__BODY_USAGE_TABLE, err);
    const Reservations *present = past || err->code == ERR_ACCESS_DENIED ? client_list_reservations(client, err) : NULL;
    if (!present)
        return false;
    for (size_t i = 0; past && i < past->usage_table->n_reservations; i++)
        VEC_PUSH(found, (struct found_reservation){.record = past->usage_table->reservations[i]});
    for (size_t i = 0; i < present->n_list; i++)
        if (present->list[i]->start_time < search->until && present->list[i]->end_time >= search->since)
            VEC_PUSH(found, (struct found_reservation){.record = present->list[i]});
    return true;
}

static int by_start(const void *a, const void *b)
{
    const Reservation *x = ((const struct found_reservation *)a)->record;
    const Reservation *y = ((const struct found_reservation *)b)->record;
    return x->start_time != y->start_time ? COMPARE(x->start_time, y->start_time) : COMPARE(x->id, y->id);
}

bool reservations_search(struct client *client, const struct tree *tree, const struct reservation_search *search,
                         struct found_reservations *found, struct error *err)
{
    SCOPED(words, names);
    SCOPED(map, nodes);
    SCOPED(found_reservations, all);
    if ((search->nodes && !hostlist_expand(&client->arena, search->nodes, &names, err)) ||
        !fetch_all(client, search, &all, err))
        return false;
    VEC_EACH (name, &names)
        map_put_text(&nodes, *name, &nodes);
    VEC_EACH (each, &all) {
        SCOPED(buf, list);
        if (!selection_allows(text_or(search->names, ""), each->record->name) ||
            !selection_allows_id(text_or(search->ids, ""), each->record->id) || !has_any_node(each->record, &nodes))
            continue;
        format_reservation_nodes(&list, each->record);
        each->nodes = arena_strdup(&client->arena, buf_text(&list));
        each->associations = list_associations(tree, each->record, &client->arena);
        VEC_PUSH(found, *each);
    }
    VEC_SORT(found, by_start);
    for (size_t at = 0; at < found->count; at += RESERVATIONS_IN_A_QUESTION)
        if (!fetch_use(client, found->items + at, MIN(RESERVATIONS_IN_A_QUESTION, found->count - at), err))
            return false;
    return true;
}
