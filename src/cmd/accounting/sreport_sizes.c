#include "cmd/accounting/sreport_sizes.h"

#include <inttypes.h>

#include "lib/policy/tree.h"

enum { BY_ACCOUNT = 1, BY_WCKEY = 2 };
enum { ACCOUNT, WCKEY, SIZE, KEYS };

struct size_row {
    const char *name;
    double *amounts; /* for each column */
    double total;
};

struct sizing {
    struct sreport *sreport;
    unsigned by;
    struct tree tree;
    VEC(uint64_t) least; /* for each column, ascending */
    struct map rows_by_name;
    VEC(struct size_row *) rows;
    double total;
};

static void sizing_done(struct sizing *sizing)
{
    tree_done(&sizing->tree);
    VEC_FREE(&sizing->least);
    map_done(&sizing->rows_by_name);
    VEC_FREE(&sizing->rows);
}

static uint64_t size_of(const UsageRow *row)
{
    return row->n_keys == KEYS ? strtoull(row->keys[SIZE], NULL, 10) : 0;
}

/* The account whose row counts the jobs of this one; or NULL. */
static const char *heading_account(const struct sizing *sizing, const char *name)
{
    const struct sreport *sreport = sizing->sreport;
    const char *chosen = sreport->filter.accounts;
    if (sreport->flat)
        return !chosen || list_has_ignoring_case(chosen, name) ? name : NULL;
    while (*name) {
        const Association *account = tree_account(&sizing->tree, name);
        const char *parent = account ? account->parent : ROOT; /* one that has been deleted, or was only a label */
        if (list_has_ignoring_case(text_or(chosen, ROOT), sreport->as_parents ? parent : name))
            return name;
        name = parent;
    }
    return NULL;
}

/* NULL if those jobs are left out. */
static const char *row_name(const struct sizing *sizing, const UsageRow *row)
{
    const char *account = size_of(row) ? heading_account(sizing, row->keys[ACCOUNT]) : NULL;
    if (!account || sizing->by == BY_ACCOUNT)
        return account;
    if (sizing->by == BY_WCKEY)
        return *row->keys[WCKEY] ? row->keys[WCKEY] : NULL;
    return arena_printf(&sizing->sreport->sheet.arena, "%s:%s", account, row->keys[WCKEY]);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_title(const struct sizing *sizing, const char *before, uint64_t least, const char *after)
{
    struct sreport *sreport = sizing->sreport;
    const char *unit = streq(sreport->resources.items[0], "cpu") ? "CPUs" : "TRES";
    VEC_PUSH(&sreport->size_titles,
             arena_printf(&sreport->sheet.arena, "%s%" PRIu64 "%s %s", before, least, after, unit));
}

static void choose_each_size(struct sizing *sizing, const UsageTable *table)
{
    SCOPED(map, seen);
    for (size_t i = 0; i < table->n_rows; i++) {
        uint64_t size = size_of(table->rows[i]);
        if (row_name(sizing, table->rows[i]) && !map_get(&seen, &size, sizeof(size))) {
            map_put(&seen, &size, sizeof(size), sizing);
            VEC_PUSH(&sizing->least, size);
        }
    }
    VEC_SORT(&sizing->least, by_size);
    VEC_EACH (size, &sizing->least)
        add_title(sizing, "", *size, "");
}

static bool choose_ranges(struct sizing *sizing, const char *grouping, struct error *err)
{
    SCOPED(words, bounds);
    struct arena *arena = &sizing->sreport->sheet.arena;
    uint64_t least = 0;
    text_split(arena, grouping, ",", &bounds);
    VEC_EACH (bound, &bounds) {
        uint64_t next;
        if (!parse_count(*bound, &next) || next <= least)
            return FAIL(err, "Grouping takes rising sizes, such as 2,8,64, or the word individual");
        VEC_PUSH(&sizing->least, least);
        add_title(sizing, "", least, arena_printf(arena, "-%" PRIu64, next - 1));
        least = next;
    }
    VEC_PUSH(&sizing->least, least);
    add_title(sizing, ">= ", least, "");
    return true;
}

static void count_row(struct sizing *sizing, const UsageRow *used)
{
    struct sreport *sreport = sizing->sreport;
    const char *name = row_name(sizing, used);
    if (!name)
        return;
    struct size_row *row = map_get_text(&sizing->rows_by_name, name);
    if (!row) {
        row = ARENA_NEW(&sreport->sheet.arena, struct size_row, 1);
        *row =
            (struct size_row){.name = name, .amounts = ARENA_NEW(&sreport->sheet.arena, double, sizing->least.count)};
        map_put_text(&sizing->rows_by_name, name, row);
        VEC_PUSH(&sizing->rows, row);
    }
    size_t column = sizing->least.count - 1;
    while (sizing->least.items[column] > size_of(used))
        column--;
    double amount =
        sreport->counts_jobs ? (double)used->jobs : spent_get(used->held, used->n_held, sreport->resources.items[0]);
    row->amounts[column] += amount;
    row->total += amount;
    sizing->total += amount;
}

static void set_amount(struct sreport *sreport, const char *name, double amount, double all)
{
    if (sreport->counts_jobs)
        sheet_set(&sreport->sheet, name, "%.0f", amount);
    else
        sreport_set_share(sreport, name, amount, all);
}

static void add_row(const struct sizing *sizing, const struct size_row *row)
{
    struct sreport *sreport = sizing->sreport;
    sreport_add_row(sreport, sreport->resources.items[0]);
    sheet_set_text(&sreport->sheet, sizing->by == BY_WCKEY ? "WCKey" : "Accounts", row->name);
    for (size_t i = 0; i < sizing->least.count; i++)
        set_amount(sreport, sreport->size_titles.items[i], row->amounts[i], row->total);
    set_amount(sreport, SIZES_TOTAL, row->total, row->total);
    sheet_set(&sreport->sheet, SIZES_SHARE, "%.2f%%", sizing->total > 0 ? 100 * row->total / sizing->total : 0);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct size_row *const *)a)->name, (*(struct size_row *const *)b)->name);
}

static bool list_sizes(struct sreport *sreport, unsigned by, struct error *err)
{
    SCOPED(sizing, sizing);
    ListUsage request = LIST_USAGE__INIT;
    struct filter_options filter = sreport->filter;
    const char *grouping = text_or(sreport->grouping, "50,250,500,1000");
    bool has_each_size = text_abbreviates(grouping, "individual", 1);
    sizing = (struct sizing){.sreport = sreport, .by = by};
    if (sreport->resources.count > 1)
        return FAIL(err, "Job reports only support a single --tres value");
    if (!has_each_size && !choose_ranges(&sizing, grouping, err))
        return false;
    filter.accounts = NULL; /* those below them count too */
    request.by = (ListUsage__Key[]){LIST_USAGE__KEY__account, LIST_USAGE__KEY__wckey, LIST_USAGE__KEY__size};
    request.n_by = KEYS;
    request.size_tres = (char *)sreport->resources.items[0];
    const UsageTable *table = sreport_fetch(sreport, &request, &filter, err);
    if (!table)
        return false;
    if (table->n_rows && (table->rows[0]->n_keys != KEYS || !*table->rows[0]->keys[SIZE]))
        return FAIL(err, "the controller's release of Berth does not know the sizes of jobs; upgrade it");
    tree_index(&sizing.tree, sreport->accounts->accounts);
    if (has_each_size)
        choose_each_size(&sizing, table);
    for (size_t i = 0; i < table->n_rows; i++)
        count_row(&sizing, table->rows[i]);
    VEC_SORT(&sizing.rows, by_name);
    VEC_EACH (row, &sizing.rows)
        add_row(&sizing, *row);
    return true;
}

bool sreport_sizes_by_account(struct sreport *sreport, struct error *err)
{
    return list_sizes(sreport, BY_ACCOUNT, err);
}

bool sreport_sizes_by_wckey(struct sreport *sreport, struct error *err)
{
    return list_sizes(sreport, BY_WCKEY, err);
}

bool sreport_sizes_by_both(struct sreport *sreport, struct error *err)
{
    return list_sizes(sreport, BY_ACCOUNT | BY_WCKEY, err);
}
