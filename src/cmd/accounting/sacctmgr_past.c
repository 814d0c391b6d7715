#include "cmd/accounting/sacctmgr_past.h"

#include <pwd.h>

#include "cmd/accounting/past_reservations.h"
#include "cmd/accounting/sacctmgr_fields.h"
#include "cmd/common/filters.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"

/* Each is NULL if it was not given. */
struct conditions {
    const char *start, *end, *clusters, *nodes;
    const char *kind, *flags, *states, *reasons, *users, *least_cpus, *most_cpus;
    const char *names, *ids;
    const char *actions, *actors, *accounts;
    int64_t now, since, until;
};

struct condition {
    const char *spellings;
    size_t offset;
};

#define AT(member) offsetof(struct conditions, member)

// clang-format off
static const struct condition of_events[] = {
    {"S[tart]", AT(start)}, {"E[nd]", AT(end)}, {"C[lusters]", AT(clusters)}, {"N[odes],Name", AT(nodes)},
    {"Ev[ents]", AT(kind)}, {"Co[ndFlags]", AT(flags)}, {"Stat[es]", AT(states)}, {"R[easons]", AT(reasons)},
    {"U[sers]", AT(users)}, {"Mi[nCPUs]", AT(least_cpus)}, {"Ma[xCPUs]", AT(most_cpus)}, {NULL},
};

static const struct condition of_reservations[] = {
    {"S[tart]", AT(start)}, {"E[nd]", AT(end)}, {"C[lusters]", AT(clusters)}, {"N[ames]", AT(names)},
    {"No[des]", AT(nodes)}, {"I[Ds]", AT(ids)}, {NULL},
};

static const struct condition of_transactions[] = {
    {"S[tart]", AT(start)}, {"E[nd]", AT(end)}, {"C[lusters]", AT(clusters)}, {"Acc[ounts]", AT(accounts)},
    {"Acti[on]", AT(actions)}, {"Acto[r]", AT(actors)}, {"U[sers]", AT(users)}, {"I[Ds],Txn", AT(ids)}, {NULL},
};
// clang-format on

static bool read_conditions(struct listing *listing, const struct condition *known, struct conditions *conditions)
{
    for (size_t i = 0; i < listing->where_count; i++) {
        const Setting *where = listing->where[i];
        const struct condition *row = known;
        while (row->spellings && !spelling_matches(row->spellings, where->key))
            row++;
        if (!row->spellings)
            return FAIL(listing->err, "Unknown condition: %s=%s", where->key, where->value);
        const char **list = (const char **)((char *)conditions + row->offset);
        *list = *list ? arena_printf(&listing->sheet.arena, "%s,%s", *list, where->value) : where->value;
    }
    conditions->now = clock_wall_ms() / 1000;
    conditions->until = conditions->now + 1;
    bool only_open = conditions->flags || (conditions->states && !conditions->start);
    if (listing->flags & ALL_TIME)
        conditions->since = 0;
    else
        conditions->since = only_open ? conditions->now : date_add(date_floor(conditions->now, DATE_DAY), -1, DATE_DAY);
    return read_past_time(conditions->start, conditions->now, &conditions->since, listing->err) &&
           read_end_time(conditions->end, conditions->now, conditions->since, &conditions->until, listing->err);
}

static void set_times(struct listing *listing, int64_t start, int64_t end)
{
    SCOPED(buf, from);
    SCOPED(buf, to);
    format_date(&from, start, "");
    format_date(&to, end, "Unknown");
    sheet_set_text(&listing->sheet, "Cluster", listing->list->cluster);
    sheet_set_text(&listing->sheet, "Start", buf_text(&from));
    sheet_set_text(&listing->sheet, "End", buf_text(&to));
}

/* ---- Events ---- */

struct event_search {
    struct conditions conditions;
    struct map nodes;      /* as a set; empty for any */
    struct map capacities; /* by node: the last that it had in the span */
    uint32_t least_cpus, most_cpus;
};

static void event_search_done(struct event_search *search)
{
    map_done(&search->nodes);
    map_done(&search->capacities);
}

static const char *state_of(const Outage *outage)
{
    if (outage->planned)
        return "MAINT";
    return outage->down ? "DOWN" : "DRAIN";
}

static bool is_wanted(const struct event_search *search, const Outage *outage, double cpus)
{
    const struct conditions *conditions = &search->conditions;
    bool only_open = conditions->flags || (conditions->states && conditions->since == conditions->now);
    if (outage->purged || (search->nodes.count && !map_get_text(&search->nodes, outage->node)))
        return false;
    if ((only_open && outage->end_time) || cpus < search->least_cpus || cpus > search->most_cpus)
        return false;
    return selection_allows(text_or(conditions->states, ""), state_of(outage)) &&
           selection_allows(text_or(conditions->reasons, ""), outage->reason) &&
           selection_allows(text_or(conditions->users, ""), outage->user);
}

static void add_event(struct listing *listing, const struct event_search *search, const Outage *outage)
{
    enum { SLURMS_DOWN = 1, SLURMS_DRAINED = 514, SLURMS_NODE_EVENT = 2 };
    SCOPED(tres_list, tres);
    SCOPED(buf, text);
    struct sheet *sheet = &listing->sheet;
    const Capacity *capacity = map_get_text(&search->capacities, outage->node);
    tres_parse(capacity ? capacity->tres : "", TRES_COUNTS, &tres, &(struct error){0});
    if (!is_wanted(search, outage, tres_get(&tres, "cpu")))
        return;
    const struct passwd *user = *outage->user ? getpwnam(outage->user) : NULL;
    tres_format(&text, &tres);
    sheet_add_row(sheet);
    set_times(listing, outage->start_time, outage->end_time);
    sheet_set_text(sheet, "NodeNames", outage->node);
    sheet_set_text(sheet, "Event", "Node");
    sheet_set(sheet, "EventRaw", "%d", SLURMS_NODE_EVENT);
    sheet_set_text(sheet, "State", state_of(outage));
    sheet_set(sheet, "StateRaw", "%d", outage->down ? SLURMS_DOWN : SLURMS_DRAINED);
    sheet_set_text(sheet, "Reason", outage->reason);
    sheet_set(sheet, "User", user ? "%s(%u)" : "%s", outage->user, user ? user->pw_uid : 0);
    sheet_set_text(sheet, "TRES", buf_text(&text));
    sheet_set(sheet, "CPUCount", "%.0f", tres_get(&tres, "cpu"));
    sacctmgr_set_span(listing, "Duration",
                      (outage->end_time ? outage->end_time : search->conditions.now) - outage->start_time);
}

static bool read_event_search(struct listing *listing, struct event_search *search)
{
    SCOPED(words, nodes);
    const struct conditions *conditions = &search->conditions;
    search->most_cpus = UINT32_MAX;
    if (!read_conditions(listing, of_events, &search->conditions))
        return false;
    if (conditions->kind && !spelling_matches("N[ode]", conditions->kind))
        return FAIL(listing->err, "Berth records only the events of nodes, and not Event=%s", conditions->kind);
    if (conditions->flags && !spelling_matches("O[pen]", conditions->flags))
        return FAIL(listing->err, "Unknown condition: CondFlags=%s", conditions->flags);
    if ((conditions->least_cpus && !parse_u32(conditions->least_cpus, &search->least_cpus)) ||
        (conditions->most_cpus && !parse_u32(conditions->most_cpus, &search->most_cpus)))
        return FAIL(listing->err, "MinCPUs and MaxCPUs each take a whole number");
    if (conditions->nodes && !hostlist_expand(&listing->sheet.arena, conditions->nodes, &nodes, listing->err))
        return false;
    VEC_EACH (node, &nodes)
        map_put_text(&search->nodes, *node, search);
    return true;
}

static int by_start(const void *a, const void *b)
{
    const Outage *x = *(Outage *const *)a, *y = *(Outage *const *)b;
    return x->start_time != y->start_time ? COMPARE(x->start_time, y->start_time)
                                          : text_compare_natural(x->node, y->node);
}

bool list_events(struct listing *listing)
{
    SCOPED(event_search, search);
    ListUsage request = LIST_USAGE__INIT;
    if (!read_event_search(listing, &search))
        return false;
    if (!selection_allows(text_or(search.conditions.clusters, ""), listing->list->cluster))
        return true;
    request.cuts = (int64_t[]){search.conditions.since, search.conditions.until};
    request.n_cuts = 2;
    request.outages = request.capacities = true;
    const Message *answer = client_call(&listing->sacctmgr->client, MESSAGE(LIST_USAGE, list_usage, &request),
                                        MESSAGE__BODY_USAGE_TABLE, listing->err);
    if (!answer)
        return false;
    const UsageTable *table = answer->usage_table;
    for (size_t i = 0; i < table->n_capacities; i++) {
        const Capacity *other = map_get_text(&search.capacities, table->capacities[i]->node);
        if (!other || other->start_time < table->capacities[i]->start_time)
            map_put_text(&search.capacities, table->capacities[i]->node, table->capacities[i]);
    }
    sort(table->outages, table->n_outages, sizeof(Outage *), by_start);
    for (size_t i = 0; i < table->n_outages; i++)
        add_event(listing, &search, table->outages[i]);
    return true;
}

/* ---- Reservations ---- */

static void add_reservation(struct listing *listing, const struct found_reservation *found, int64_t now)
{
    SCOPED(tres_list, tres);
    struct sheet *sheet = &listing->sheet;
    const Reservation *record = found->record;
    tres_parse(record->tres, TRES_COUNTS, &tres, &(struct error){0});
    double cpus = tres_get(&tres, "cpu");
    double passed_s = (double)(MIN(record->end_time, now) - record->start_time);
    double used_s = cpus > 0 ? spent_get(found->used, found->used_count, "cpu") / cpus : 0;
    sheet_add_row(sheet);
    set_times(listing, record->start_time, record->end_time);
    sheet_set_text(sheet, "Name", record->name);
    sheet_set(sheet, "ID", "%u", record->id);
    sheet_set_text(sheet, "NodeNames", found->nodes);
    sheet_set_text(sheet, "TRES", record->tres);
    sheet_set_text(sheet, "Associations", found->associations);
    sheet_set_text(sheet, "Comment", record->comment);
    sheet_set_text(sheet, "Flags", flags_text(&sheet->arena, &reservation_flag_words, record->flags));
    sheet_set(sheet, "UnusedWall", "%f", MAX(0, passed_s - used_s));
}

bool list_reservations(struct listing *listing)
{
    SCOPED(found_reservations, found);
    struct conditions conditions = {0};
    if (!read_conditions(listing, of_reservations, &conditions))
        return false;
    if (!selection_allows(text_or(conditions.clusters, ""), listing->list->cluster))
        return true;
    struct reservation_search search = {
        .since = conditions.since,
        .until = conditions.until,
        .names = conditions.names,
        .ids = conditions.ids,
        .nodes = conditions.nodes,
    };
    if (!reservations_search(&listing->sacctmgr->client, &listing->tree, &search, &found, listing->err))
        return false;
    VEC_EACH (each, &found)
        add_reservation(listing, each, conditions.now);
    return true;
}

/* ---- Transactions ---- */

/* `wanted` may be NULL, for any. */
static bool names_any(const char *wanted, const char *names)
{
    SCOPED(arena, arena);
    SCOPED(words, each);
    text_split(&arena, names, ",", &each);
    VEC_EACH (name, &each)
        if (wanted && list_has_ignoring_case(wanted, *name))
            return true;
    return !wanted;
}

static void add_transaction(struct listing *listing, const struct conditions *wanted, const Transaction *transaction)
{
    SCOPED(buf, time);
    struct sheet *sheet = &listing->sheet;
    if ((wanted->start && transaction->time < wanted->since) || (wanted->end && transaction->time > wanted->until) ||
        !names_any(wanted->actions, transaction->action) || !names_any(wanted->actors, transaction->actor) ||
        !names_any(wanted->accounts, transaction->accounts) || !names_any(wanted->users, transaction->users) ||
        !selection_allows_id(text_or(wanted->ids, ""), transaction->id))
        return;
    format_date(&time, transaction->time, "");
    sheet_add_row(sheet);
    sheet_set(sheet, "ID", "%u", transaction->id);
    sheet_set_text(sheet, "Cluster", listing->list->cluster);
    sheet_set_text(sheet, "TimeStamp", buf_text(&time));
    sheet_set_text(sheet, "Action", transaction->action);
    sheet_set_text(sheet, "Actor", transaction->actor);
    sheet_set_text(sheet, "Where", transaction->where);
    sheet_set_text(sheet, "Info", transaction->info);
}

bool list_transactions(struct listing *listing)
{
    struct conditions wanted = {0};
    if (!read_conditions(listing, of_transactions, &wanted))
        return false;
    if (!selection_allows(text_or(wanted.clusters, ""), listing->list->cluster))
        return true;
    uint32_t after = 0;
    do {
        const Message *answer =
            client_call(&listing->sacctmgr->client, MESSAGE(LIST_TRANSACTIONS, list_transactions, after),
                        MESSAGE__BODY_TRANSACTIONS, listing->err);
        if (!answer)
            return false;
        for (size_t i = 0; i < answer->transactions->n_list; i++)
            add_transaction(listing, &wanted, answer->transactions->list[i]);
        after = answer->transactions->last_id;
    } while (after);
    return true;
}
