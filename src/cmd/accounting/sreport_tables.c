#include "cmd/accounting/sreport_tables.h"

#include <pwd.h>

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
    const UsageTable *table = sreport_fetch(sreport, NULL, 0, true, err);
    if (!table)
        return false;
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
        sreport_set_time(sreport, "Allocated", *name, held);
        for (size_t i = 0; i < COUNT(parts); i++) {
            sreport_set_time(sreport, parts[i].name, *name, MIN(left, parts[i].seconds));
            if (streq(parts[i].name, "Planned"))
                sreport_set_time(sreport, "Overcommitted", *name, MAX(0, parts[i].seconds - left));
            left -= MIN(left, parts[i].seconds);
        }
    }
    return true;
}

enum { USER, ACCOUNT };

static bool is_asked_for(const struct filter_options *filter, const struct tree *tree, const UsageRow *row)
{
    if (row->n_keys != 2)
        return false;
    if (filter->users && !list_has(filter->users, row->keys[USER]))
        return false;
    if (!filter->accounts || list_has_ignoring_case(filter->accounts, row->keys[ACCOUNT]))
        return true;
    return tree_is_within(tree, tree_account(tree, row->keys[ACCOUNT]), filter->accounts);
}

static const UsageTable *fetch_by_user(struct sreport *sreport, struct error *err)
{
    ListUsage__Key by[] = {[USER] = LIST_USAGE__KEY__user, [ACCOUNT] = LIST_USAGE__KEY__account};
    UsageTable *table = (UsageTable *)sreport_fetch(sreport, by, COUNT(by), false, err);
    if (!table)
        return NULL;

    SCOPED(tree, tree);
    tree_index(&tree, sreport->accounts->accounts);
    size_t kept = 0;
    for (size_t i = 0; i < table->n_rows; i++)
        if (is_asked_for(&sreport->filter, &tree, table->rows[i]))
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
        sheet_set(sheet, "Proper", "%.*s", entry ? (int)strcspn(entry->pw_gecos, ",") : 0,
                  entry ? entry->pw_gecos : "");
        sheet_set(sheet, "Energy", "%.0f", row->energy_j);
        sreport_set_time(sreport, "Used", *name, spent_get(row->held, row->n_held, *name));
    }
}

static int by_use(const void *a, const void *b, void *resource)
{
    const UsageRow *x = *(UsageRow *const *)a;
    const UsageRow *y = *(UsageRow *const *)b;
    int order = COMPARE(spent_get(y->held, y->n_held, resource), spent_get(x->held, x->n_held, resource));
    return order ? order : strcmp(x->keys[USER], y->keys[USER]);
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

static bool list_users(struct sreport *sreport, size_t most, struct error *err)
{
    const UsageTable *table = fetch_by_user(sreport, err);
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
    return list_users(sreport, sreport->top_count, err);
}

bool sreport_by_user(struct sreport *sreport, struct error *err)
{
    return list_users(sreport, SIZE_MAX, err);
}

/* An account that has been deleted, or was only ever a label, is shown below the root. */
static void add_unknown_accounts(struct tree *tree, const UsageTable *table)
{
    for (size_t i = 0; i < table->n_rows; i++)
        if (!tree_account(tree, table->rows[i]->keys[ACCOUNT]))
            record_set_text(&tree_add_association(tree, table->rows[i]->keys[ACCOUNT], "", "")->parent, ROOT);
}

static void add_account(struct sreport *sreport, const struct tree *tree, const Association *account,
                        const UsageTable *table)
{
    UsageRow sum = USAGE_ROW__INIT;
    int depth = (int)tree_depth(tree, account);
    for (size_t i = 0; i < table->n_rows; i++)
        if (tree_is_within(tree, tree_account(tree, table->rows[i]->keys[ACCOUNT]), account->account))
            add_to(&sum, table->rows[i], &sreport->client->arena);
    if (!sum.jobs || (sreport->filter.accounts && !tree_is_within(tree, account, sreport->filter.accounts)))
        return;
    if (!sreport->filter.users)
        add_rows(sreport, "", account->account, depth, &sum);
    for (size_t i = 0; i < table->n_rows; i++)
        if (strcaseeq(table->rows[i]->keys[ACCOUNT], account->account))
            add_rows(sreport, table->rows[i]->keys[USER], account->account, depth + 1, table->rows[i]);
}

bool sreport_by_account(struct sreport *sreport, struct error *err)
{
    SCOPED(tree, tree);
    SCOPED(association_set, order);
    const UsageTable *table = fetch_by_user(sreport, err);
    if (!table)
        return false;
    tree_index(&tree, record_clone(sreport->accounts->accounts));
    add_unknown_accounts(&tree, table);
    sort_by_use(sreport, table->rows, table->n_rows);
    tree_walk(&tree, &order);
    VEC_EACH (association, &order)
        if (!*(*association)->user)
            add_account(sreport, &tree, *association, table);
    record_free(tree.record);
    return true;
}
