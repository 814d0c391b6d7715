#include "daemon/controller/tables/reservations.h"

struct reservation_table {
    Reservations *record;
};

struct reservation_table *reservation_table_new(void)
{
    struct reservation_table *table = xcalloc(1, sizeof(*table));
    table->record = record_new(&reservations__descriptor);
    return table;
}

void reservation_table_free(struct reservation_table *table)
{
    record_free(table->record);
    free(table);
}

void reservations_load(struct controller *controller, Reservations *record)
{
    reservations_upgrade_flags(record);
    record_free(controller->reservations->record);
    controller->reservations->record = record;
}

Reservations *reservations_all(const struct controller *controller)
{
    return controller->reservations->record;
}

Reservation *reservation_find(const struct controller *controller, const char *name)
{
    const Reservations *all = reservations_all(controller);
    for (size_t i = 0; *name && i < all->n_list; i++)
        if (streq(all->list[i]->name, name))
            return all->list[i];
    return NULL;
}

/* A list names those whom it lets in, or with a - before each those whom it keeps out. An empty one lets all in. */
static bool lets_in(const char *list, const char *name)
{
    if (*list != '-')
        return !*list || list_has(list, name);
    SCOPED(buf, denied);
    buf_printf(&denied, "-%s", name);
    return !list_has(list, denied.data);
}

/* A user can be listed by name or by number. */
static bool lets_user_in(const char *list, const JobSpec *spec)
{
    SCOPED(buf, uid);
    buf_number(&uid, spec->uid);
    if (*list == '-')
        return lets_in(list, spec->user) && lets_in(list, uid.data);
    return lets_in(list, spec->user) || lets_in(list, uid.data);
}

/* An account stands for those below it too. */
static bool lets_account_in(const struct tree *tree, const char *list, const char *name)
{
    bool lets_others_in = *list == '-';
    if (lets_in(list, name) != lets_others_in)
        return !lets_others_in;
    for (const Association *above = tree_account(tree, name); above; above = tree_parent(tree, above))
        if (lets_in(list, above->account) != lets_others_in)
            return !lets_others_in;
    return lets_others_in;
}

bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec)
{
    if (!lets_user_in(reservation->users, spec))
        return false;
    if (!lets_in(reservation->qos, text_or(spec->qos, DEFAULT_QOS)))
        return false;
    if (!lets_account_in(&controller->policy->tree, reservation->accounts, text_or(spec->account, ROOT)))
        return false;
    return !*reservation->groups || user_cache_is_in_any(controller->users, spec->uid, spec->gid, reservation->groups);
}
