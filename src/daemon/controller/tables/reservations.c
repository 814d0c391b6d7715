#include "daemon/controller/tables/reservations.h"

#include "daemon/controller/core/deadlines.h"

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

static bool lets_all_in(const char *list, const char *names)
{
    SCOPED(arena, arena);
    SCOPED(words, each);
    text_split(&arena, *list ? names : "", ",", &each);
    VEC_EACH (name, &each)
        if (!lets_in(list, *name))
            return false;
    return true;
}

bool reservation_lists_job(const struct controller *controller, const Reservation *reservation, const JobSpec *spec)
{
    return lets_user_in(reservation->users, spec) && lets_all_in(reservation->qos, text_or(spec->qos, DEFAULT_QOS)) &&
           lets_all_in(reservation->allowed_partitions, spec->partition) &&
           lets_account_in(&controller->policy->tree, reservation->accounts, text_or(spec->account, ROOT));
}

bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec)
{
    const struct cluster *cluster = controller->cluster;
    if (spec->uid == 0 || (!cluster->emulated && streq(spec->user, cluster->settings.slurm_user)))
        return true;
    if (!reservation_lists_job(controller, reservation, spec))
        return false;
    return !*reservation->groups || user_cache_is_in_any(controller->users, spec->uid, spec->gid, reservation->groups);
}

bool reservation_is_for_user(const struct controller *controller, const Reservation *reservation, uid_t uid, gid_t gid,
                             const char *name)
{
    const Accounts *accounts = controller->policy->tree.record;
    Reservation for_any_job = *reservation;
    for_any_job.qos = for_any_job.allowed_partitions = "";
    JobSpec spec = JOB_SPEC__INIT;
    spec.uid = uid;
    spec.gid = gid;
    spec.user = (char *)name;
    if (reservation_admits(controller, &for_any_job, &spec))
        return true;
    for (size_t i = 0; i < accounts->n_associations; i++) {
        spec.account = accounts->associations[i]->account;
        if (streq(accounts->associations[i]->user, name) && reservation_admits(controller, &for_any_job, &spec))
            return true;
    }
    return false;
}

void reservation_note_use(struct controller *controller, const char *name)
{
    Reservation *reservation = reservation_find(controller, name);
    if (!reservation)
        return;
    reservation->last_used = now_s(controller);
    if (reservation->flags & RESERVATION_REPLACE)
        deadline_bring_forward(controller, DUE_RESERVED_NODES, 0);
}
