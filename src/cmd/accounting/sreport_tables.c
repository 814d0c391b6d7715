#include "cmd/accounting/sreport_tables.h"

#include <pwd.h>

#include "cmd/accounting/past_reservations.h"
#include "cmd/accounting/sreport_context.h"
#include "lib/base/dates.h"
#include "lib/policy/tree.h"

static double time_out(const struct sreport *sreport, const UsageTable *table, const char *resource, bool planned)
{
    double sum = 0;
    for (size_t i = 0; i < table->n_outages; i++)
        if (table->outages[i]->planned == planned)
            sum +=
                capacities_lost(&sreport->capacities, table->outages[i], resource, MAX(sreport->since, table->began));
    return sum;
}

/* Each kind of time takes only what those before it have left, so that they add up. */
bool sreport_utilisation(struct sreport *sreport, struct error *err)
{
    ListUsage request = LIST_USAGE__INIT;
    request.outages = true;
    const UsageTable *table = sreport_fetch(sreport, &request, &(struct filter_options){0}, err);
    if (!table)
        return false;
    if (table->began > sreport->until && !table->n_outages) /* nothing is on record for that time */
        return true;
    const UsageRow *row = table->n_rows ? table->rows[0] : &(UsageRow)USAGE_ROW__INIT;
    VEC_EACH (name, &sreport->resources) {
        double held = spent_get(row->held, row->n_held, *name);
        double all = MAX(held, capacities_offered(&sreport->capacities, *name, MAX(sreport->since, table->began)));
        double left = all - held;
        const struct {
            const char *name;
            double seconds;
        } parts[] = {{"PlannedDown", time_out(sreport, table, *name, true)},
                     {"Down", time_out(sreport, table, *name, false)},
                     {"Planned", spent_get(row->wanted, row->n_wanted, *name)},
                     {"Idle", all}};
        sreport_add_row(sreport, *name);
        sreport_set_time(sreport, "Reported", *name, all);
        sreport_set_share(sreport, "Allocated", held, all);
        for (size_t i = 0; i < COUNT(parts); i++) {
            sreport_set_share(sreport, parts[i].name, MIN(left, parts[i].seconds), all);
            if (streq(parts[i].name, "Planned"))
                sreport_set_share(sreport, "Overcommitted", MAX(0, parts[i].seconds - left), all);
            left -= MIN(left, parts[i].seconds);
        }
    }
    return true;
}

/* The keys of a row. The second is an account or a WCKey. */
enum { USER, ACCOUNT, QOS, WCKEY = ACCOUNT };

/* With a tree, an account stands also for those below it. */
static bool is_asked_for(const struct filter_options *filter, const struct tree *tree, const UsageRow *row)
{
    if (filter->wckeys && !list_has_ignoring_case(filter->wckeys, row->keys[WCKEY]))
        return false;
    if (filter->users && *filter->users && !list_has_ignoring_case(filter->users, row->keys[USER]))
        return false;
    if (!filter->accounts || list_has_ignoring_case(filter->accounts, row->keys[ACCOUNT]))
        return true;
    return tree && tree_is_within(tree, tree_account(tree, row->keys[ACCOUNT]), filter->accounts);
}

static const UsageTable *fetch_by_user(struct sreport *sreport, ListUsage__Key second, bool with_qos,
                                       const struct tree *tree, struct error *err)
{
    ListUsage request = LIST_USAGE__INIT;
    request.by = (ListUsage__Key[]){[USER] = LIST_USAGE__KEY__user, [ACCOUNT] = second, [QOS] = LIST_USAGE__KEY__qos};
    request.n_by = with_qos ? QOS + 1 : ACCOUNT + 1;
    UsageTable *table =
        (UsageTable *)sreport_fetch(sreport, &request, &(struct filter_options){.qos = sreport->filter.qos}, err);
    if (!table)
        return NULL;

    size_t kept = 0;
    for (size_t i = 0; i < table->n_rows; i++)
        if (table->rows[i]->n_keys == request.n_by && *table->rows[i]->keys[WCKEY] &&
            is_asked_for(&sreport->filter, tree, table->rows[i]))
            table->rows[kept++] = table->rows[i];
    table->n_rows = kept;
    return table;
}

static void add_to(UsageRow *sum, const UsageRow *row, struct arena *arena)
{
    sum->jobs += row->jobs;
    sum->energy_j += row->energy_j;
    for (size_t i = 0; i < row->n_held; i++)
        spent_add(arena, &sum->held, &sum->n_held, row->held[i]->what, row->held[i]->seconds);
}

static void add_rows(struct sreport *sreport, const char *user, const char *account, int depth, const UsageRow *row)
{
    struct sheet *sheet = &sreport->sheet;
    const struct passwd *entry = *user ? getpwnam(user) : NULL;
    VEC_EACH (name, &sreport->resources) {
        sreport_add_row(sreport, *name);
        sheet_set_text(sheet, "Login", user);
        sheet_set(sheet, "Accounts", "%*s%s", sreport->tree ? depth : 0, "", account);
        sheet_set(sheet, "WCKey", "%*s%s", sreport->tree ? depth : 0, "", account);
        sheet_set_text(sheet, "QOS", row->n_keys > QOS ? row->keys[QOS] : "");
        sheet_set(sheet, "Proper", "%.*s", entry ? (int)strcspn(entry->pw_gecos, ",") : 0,
                  entry ? entry->pw_gecos : "");
        sreport_set_energy(sreport, "Energy", row->energy_j);
        if (streq(*name, "energy"))
            sreport_set_energy(sreport, "Used", row->energy_j);
        else
            sreport_set_time(sreport, "Used", *name, spent_get(row->held, row->n_held, *name));
    }
}

static int by_use(const void *a, const void *b, void *resource)
{
    const UsageRow *x = *(UsageRow *const *)a;
    const UsageRow *y = *(UsageRow *const *)b;
    int order = COMPARE(spent_get(y->held, y->n_held, resource), spent_get(x->held, x->n_held, resource));
    order = order ? order : strcmp(x->keys[USER], y->keys[USER]);
    return order ? order : strcmp(x->keys[ACCOUNT], y->keys[ACCOUNT]);
}

static void sort_by_use(const struct sreport *sreport, UsageRow **rows, size_t count)
{
    if (count)
        qsort_r(rows, count, sizeof(UsageRow *), by_use, (void *)sreport->resources.items[0]);
}

/* Folds each user's rows into the first, and returns how many are left. */
static size_t group_users(UsageRow **rows, size_t count, struct arena *arena)
{
    SCOPED(map, firsts);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        UsageRow *first = map_get_text(&firsts, rows[i]->keys[USER]);
        if (!first) {
            map_put_text(&firsts, rows[i]->keys[USER], rows[i]);
            rows[kept++] = rows[i];
            continue;
        }
        add_to(first, rows[i], arena);
        first->keys[ACCOUNT] = arena_printf(arena, "%s, %s", first->keys[ACCOUNT], rows[i]->keys[ACCOUNT]);
    }
    return kept;
}

static bool list_users(struct sreport *sreport, ListUsage__Key second, size_t most, struct error *err)
{
    const UsageTable *table = fetch_by_user(sreport, second, false, NULL, err);
    if (!table)
        return false;
    size_t count = sreport->group ? group_users(table->rows, table->n_rows, &sreport->client->arena) : table->n_rows;
    sort_by_use(sreport, table->rows, count);
    for (size_t i = 0; i < MIN(count, most); i++)
        add_rows(sreport, table->rows[i]->keys[USER], table->rows[i]->keys[ACCOUNT], 0, table->rows[i]);
    return true;
}

bool sreport_top_users(struct sreport *sreport, struct error *err)
{
    return list_users(sreport, LIST_USAGE__KEY__account, sreport->most_users, err);
}

bool sreport_by_user(struct sreport *sreport, struct error *err)
{
    return list_users(sreport, LIST_USAGE__KEY__account, SIZE_MAX, err);
}

bool sreport_by_user_and_wckey(struct sreport *sreport, struct error *err)
{
    return list_users(sreport, LIST_USAGE__KEY__wckey, SIZE_MAX, err);
}

static int by_wckey(const void *a, const void *b, void *resource)
{
    int order = strcmp((*(UsageRow *const *)a)->keys[WCKEY], (*(UsageRow *const *)b)->keys[WCKEY]);
    return order ? order : by_use(a, b, resource);
}

bool sreport_by_wckey(struct sreport *sreport, struct error *err)
{
    const UsageTable *table = fetch_by_user(sreport, LIST_USAGE__KEY__wckey, false, NULL, err);
    if (!table)
        return false;
    if (table->n_rows)
        qsort_r(table->rows, table->n_rows, sizeof(UsageRow *), by_wckey, (void *)sreport->resources.items[0]);
    for (size_t first = 0, end = 0; first < table->n_rows; first = end) {
        UsageRow sum = USAGE_ROW__INIT;
        const char *key = table->rows[first]->keys[WCKEY];
        for (; end < table->n_rows && streq(table->rows[end]->keys[WCKEY], key); end++)
            add_to(&sum, table->rows[end], &sreport->client->arena);
        add_rows(sreport, "", key, 0, &sum);
        for (size_t i = first; i < end; i++)
            add_rows(sreport, table->rows[i]->keys[USER], key, 1, table->rows[i]);
    }
    return true;
}

/* An account that has been deleted, or was only ever a label, is shown below the root. */
static void add_unknown_accounts(struct tree *tree, const UsageTable *table)
{
    for (size_t i = 0; i < table->n_rows; i++)
        if (!tree_account(tree, table->rows[i]->keys[ACCOUNT]))
            record_set_text(&tree_add_association(tree, table->rows[i]->keys[ACCOUNT], "", "")->parent, ROOT);
}

struct usage_rows {
    UsageRow **items;
    size_t count, capacity;
};

/* What one account has in a report on the tree. */
struct branch {
    struct usage_rows sums;  /* of it and all below it: one, or one for each QOS */
    struct usage_rows users; /* its own */
};

static void branch_free(void *value)
{
    struct branch *branch = value;
    VEC_FREE(&branch->sums);
    VEC_FREE(&branch->users);
    free(branch);
}

static UsageRow *sum_for(struct branch *branch, const UsageRow *row, struct arena *arena)
{
    VEC_EACH (sum, &branch->sums)
        if (row->n_keys <= QOS || streq((*sum)->keys[QOS], row->keys[QOS]))
            return *sum;
    UsageRow *sum = ARENA_NEW(arena, UsageRow, 1);
    usage_row__init(sum);
    sum->keys = row->keys;
    sum->n_keys = row->n_keys;
    VEC_PUSH(&branch->sums, sum);
    return sum;
}

static void add_to_branches(struct map *branches, const struct tree *tree, UsageRow *row, struct arena *arena)
{
    const Association *own = tree_account(tree, row->keys[ACCOUNT]);
    for (const Association *account = own; account; account = tree_parent(tree, account)) {
        struct branch *branch = map_get_text(branches, account->account);
        if (!branch) {
            branch = xcalloc(1, sizeof(*branch));
            map_put_text(branches, account->account, branch);
        }
        add_to(sum_for(branch, row, arena), row, arena);
        if (account == own)
            VEC_PUSH(&branch->users, row);
    }
}

static int by_qos(const void *a, const void *b)
{
    return strcmp((*(UsageRow *const *)a)->keys[QOS], (*(UsageRow *const *)b)->keys[QOS]);
}

static int by_user(const void *a, const void *b)
{
    return strcmp((*(UsageRow *const *)a)->keys[USER], (*(UsageRow *const *)b)->keys[USER]);
}

static bool is_shown(const struct sreport *sreport, const struct tree *tree, const Association *account)
{
    return !sreport->filter.accounts || tree_is_within(tree, account, sreport->filter.accounts);
}

/* Users= with names leaves out the accounts' sums, and with none the users. */
static void add_branch(struct sreport *sreport, const struct tree *tree, const Association *account,
                       struct branch *branch, bool with_qos)
{
    const char *users = sreport->filter.users;
    int depth = 0;
    if (!is_shown(sreport, tree, account))
        return;
    for (const Association *above = account; (above = tree_parent(tree, above));)
        depth += is_shown(sreport, tree, above);
    if (with_qos)
        VEC_SORT(&branch->sums, by_qos);
    for (size_t i = 0; (with_qos || !users || !*users) && i < branch->sums.count; i++)
        add_rows(sreport, "", account->account, depth, branch->sums.items[i]);
    if (with_qos || (users && !*users))
        return;
    VEC_SORT(&branch->users, by_user);
    for (size_t i = 0; i < branch->users.count; i++)
        add_rows(sreport, branch->users.items[i]->keys[USER], account->account, depth + 1, branch->users.items[i]);
}

static bool list_tree(struct sreport *sreport, bool with_qos, struct error *err)
{
    SCOPED(tree, tree);
    SCOPED(association_set, order);
    struct map branches = {0};
    tree_index(&tree, sreport->accounts->accounts);
    const UsageTable *table = fetch_by_user(sreport, LIST_USAGE__KEY__account, with_qos, &tree, err);
    if (!table)
        return false;
    tree_index(&tree, record_clone(sreport->accounts->accounts));
    add_unknown_accounts(&tree, table);
    for (size_t i = 0; i < table->n_rows; i++)
        add_to_branches(&branches, &tree, table->rows[i], &sreport->client->arena);
    tree_walk(&tree, &order);
    VEC_EACH (association, &order) {
        struct branch *branch = *(*association)->user ? NULL : map_get_text(&branches, (*association)->account);
        if (branch)
            add_branch(sreport, &tree, *association, branch, with_qos);
    }
    map_clear(&branches, branch_free);
    record_free(tree.record);
    return true;
}

bool sreport_by_account(struct sreport *sreport, struct error *err)
{
    return list_tree(sreport, false, err);
}

bool sreport_by_qos(struct sreport *sreport, struct error *err)
{
    return list_tree(sreport, true, err);
}

/* ---- Reservations ---- */

static void set_formatted(struct sheet *sheet, const char *name, int64_t value, bool is_date)
{
    SCOPED(buf, text);
    if (is_date)
        format_date(&text, value, "");
    else
        format_seconds(&text, value, SPAN_FULL);
    sheet_set_text(sheet, name, buf_text(&text));
}

/* As in Slurm, all of its time counts, whatever the period. */
static void add_reservation(struct sreport *sreport, const struct found_reservation *found, const struct tres *tres)
{
    struct sheet *sheet = &sreport->sheet;
    const Reservation *record = found->record;
    int64_t span_s = record->end_time - record->start_time;
    double all = tres->count * (double)span_s;
    double used = spent_get(found->used, found->used_count, tres->name);
    sreport_add_row(sreport, tres->name);
    sheet_set_text(sheet, "Name", record->name);
    sheet_set_text(sheet, "Nodes", found->nodes);
    sheet_set_text(sheet, "Associations", found->associations);
    sheet_set_text(sheet, "Flags", flags_text(&sheet->arena, &reservation_flag_words, record->flags));
    sheet_set(sheet, "ReservationId", "%u", record->id);
    sheet_set(sheet, "TresCount", "%.0f", tres->count);
    set_formatted(sheet, "Start", record->start_time, true);
    set_formatted(sheet, "End", record->end_time, true);
    set_formatted(sheet, "TotalTime", span_s, false);
    set_formatted(sheet, "TresTime", (int64_t)all, false);
    sreport_set_share(sreport, "Allocated", used, all);
    sreport_set_share(sreport, "Idle", MAX(0, all - used), all);
}

bool sreport_reservations(struct sreport *sreport, struct error *err)
{
    SCOPED(tree, tree);
    SCOPED(found_reservations, found);
    const char *chosen = text_or(sreport->options.tres, "ALL");
    struct reservation_search search = {
        .since = sreport->since, .until = sreport->until, .names = sreport->names, .nodes = sreport->filter.nodes};
    tree_index(&tree, sreport->accounts->accounts);
    if (!reservations_search(sreport->client, &tree, &search, &found, err))
        return false;
    VEC_EACH (each, &found) {
        SCOPED(tres_list, held);
        if (!tres_parse(each->record->tres, TRES_COUNTS, &held, err))
            return false;
        VEC_EACH (tres, &held)
            if (strcaseeq(chosen, "ALL") || list_has_ignoring_case(chosen, tres->name))
                add_reservation(sreport, each, tres);
    }
    return true;
}
