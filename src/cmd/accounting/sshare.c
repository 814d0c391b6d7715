#include <inttypes.h>
#include <math.h>
#include <pwd.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/json_output.h"
#include "cmd/common/report.h"
#include "cmd/common/tres_catalogue.h"
#include "lib/client/client.h"
#include "lib/format/slurm_values.h"
#include "lib/policy/meter.h"
#include "lib/policy/tree.h"

struct sshare_options {
    struct report_options report;
    const char *accounts, *users, *format, *clusters;
    bool all, long_form, partitions, only_users, list_fields, json;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sshare_options, member), NULL
#define LIST(value, member) value, OPTION_LIST, offsetof(struct sshare_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"accounts", 'A', LIST("NAMES", accounts), "only these accounts"},
    {"all", 'a', FLAG(all), "every user, and not only you"},
    {"clusters,cluster", 'M', LIST("NAME", clusters), "this cluster's own name, or all"},
    {"format", 'o', LIST("FIELDS", format), "such as Account%30,User,FairShare"},
    {"helpformat", 'e', FLAG(list_fields), "list the fields"},
    JSON_OPTION(struct sshare_options, json),
    {"long", 'l', FLAG(long_form), "show more fields"},
    {"noheader", 'n', FLAG(report.no_header), "leave out the titles"},
    {"parsable", 'p', FLAG(report.parsable), "end each field with |"},
    {"parsable2", 'P', FLAG(report.parsable2), "put | between fields"},
    {"partition", 'm', FLAG(partitions), "show each association's partition"},
    {"users", 'u', LIST("USERS", users), "these users"},
    {"Users", 'U', FLAG(only_users), "leave out the accounts' own lines"},
    {"verbose", 'v', NULL, OPTION_IGNORED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};

#define FIELD(name, size) CELL(name, name, size)

static const struct field fields[] = {
    FIELD("Account", -20), FIELD("Cluster", 10), FIELD("EffectvUsage", 13), FIELD("FairShare", 10),
    FIELD("GrpTRESMins", 30), FIELD("GrpTRESRaw", 30), FIELD("ID", 6), FIELD("LevelFS", 10), FIELD("NormShares", 11),
    FIELD("NormUsage", 11), FIELD("Partition", 12), FIELD("RawShares", 10), FIELD("RawUsage", 11),
    FIELD("TRESRunMins", 30), FIELD("User", 10),
};
// clang-format on

static const struct field_table table = {fields, COUNT(fields)};
static const struct command_syntax syntax = {
    .name = "sshare",
    .operands = "",
    .purpose = "Show each account's and user's share, and how much of it they have used.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SSHARE",
    .usage_status = 1,
};

struct showing {
    const struct sshare_options *options;
    const AccountList *list;
    struct tree tree;
    struct map shares; /* by id */
    struct tres_list catalogue;
    struct sheet sheet;
    double all_usage;
};

static void showing_done(struct showing *showing)
{
    tree_done(&showing->tree);
    map_done(&showing->shares);
    tres_list_done(&showing->catalogue);
    sheet_done(&showing->sheet);
}

static bool is_shown(const struct sshare_options *options, const Association *association)
{
    if (options->accounts && !list_has_ignoring_case(options->accounts, association->account))
        return false;
    if (!*association->user)
        return !options->only_users;
    return !options->users || list_has(options->users, association->user);
}

static void set_minutes(struct showing *showing, const char *name, Spent *const *spent, size_t count)
{
    SCOPED(buf, text);
    VEC_EACH (tres, &showing->catalogue)
        buf_printf(&text, "%s%s=%.0f", text.size ? "," : "", tres->name,
                   floor(spent_get(spent, count, tres->name) / 60));
    sheet_set_text(&showing->sheet, name, text.data);
}

static void set_figures(struct showing *showing, const Association *association, const FairShare *share)
{
    struct sheet *sheet = &showing->sheet;
    double usage = spent_get(share->spent, share->n_spent, BILLED);
    bool is_root = !*association->user && !*association->parent;
    sheet_set(sheet, "NormShares", "%f", share->shares);
    sheet_set(sheet, "RawUsage", "%.0f", floor(usage));
    sheet_set(sheet, "EffectvUsage", "%f", share->effective_usage);
    set_minutes(showing, "GrpTRESRaw", share->spent, share->n_spent);
    set_minutes(showing, "TRESRunMins", share->running, share->n_running);
    if (*association->user || !showing->list->fair_tree)
        sheet_set(sheet, "FairShare", "%f", share->fair_share);
    if (is_root)
        return;
    sheet_set(sheet, "NormUsage", "%f", showing->all_usage > 0 ? usage / showing->all_usage : 0);
    sheet_set(sheet, "RawShares", association->shares == SHARES_OF_PARENT ? "parent" : "%u", association->shares);
    if (showing->list->fair_tree && association->shares != SHARES_OF_PARENT)
        sheet_set(sheet, "LevelFS", "%f", share->level);
}

static void set_budget(struct showing *showing, const Association *association)
{
    SCOPED(buf, text);
    VEC_EACH (tres, &showing->catalogue) {
        const Limit *limit =
            limit_find(association->limits, association->n_limits, LIMIT__KIND__GROUP_SPENT, tres->name);
        if (limit)
            buf_printf(&text, "%s%s=%" PRIu64, text.size ? "," : "", tres->name, limit->most);
    }
    sheet_set_text(&showing->sheet, "GrpTRESMins", buf_text(&text));
}

static void add_row(struct showing *showing, const Association *association)
{
    struct sheet *sheet = &showing->sheet;
    const FairShare *share = map_get(&showing->shares, &association->id, sizeof(association->id));
    int depth = 0;
    for (const Association *above = association; (above = tree_parent(&showing->tree, above));)
        depth += is_shown(showing->options, above);
    sheet_add_row(sheet);
    sheet_set(sheet, "Account", "%*s%s", depth, "", association->account);
    sheet_set(sheet, "ID", "%u", association->id);
    sheet_set_text(sheet, "User", association->user);
    sheet_set_text(sheet, "Partition", association->partition);
    sheet_set_text(sheet, "Cluster", showing->list->cluster);
    set_budget(showing, association);
    if (share)
        set_figures(showing, association, share);
}

static void put_resources(json_t *object, const struct showing *showing, const Association *association,
                          const FairShare *share)
{
    json_t *running = json_array(), *budgets = json_array(), *spent = json_array();
    VEC_EACH (tres, &showing->catalogue) {
        const Limit *budget =
            limit_find(association->limits, association->n_limits, LIMIT__KIND__GROUP_SPENT, tres->name);
        json_t *entries[] = {json_object(), json_object(), json_object()};
        for (size_t i = 0; i < COUNT(entries); i++)
            put_text(entries[i], "name", tres->name);
        put_number(entries[0], "value", (int64_t)spent_get(share->running, share->n_running, tres->name));
        put_bound(entries[1], "value", budget, budget ? (int64_t)budget->most : 0);
        put(entries[2], "value", json_real(spent_get(share->spent, share->n_spent, tres->name)));
        json_array_append_new(running, entries[0]);
        json_array_append_new(budgets, entries[1]);
        json_array_append_new(spent, entries[2]);
    }
    put(object, "tres.run_seconds", running);
    put(object, "tres.group_minutes", budgets);
    put(object, "tres.usage", spent);
}

static json_t *share_json(const struct showing *showing, const Association *association, const FairShare *share)
{
    json_t *object = json_object();
    double usage = spent_get(share->spent, share->n_spent, BILLED);
    put_integer(object, "id", association->id);
    put_text(object, "cluster", showing->list->cluster);
    put_text(object, "name", text_or(association->user, association->account));
    put_text(object, "parent", *association->user ? association->account : association->parent);
    put_text(object, "partition", association->partition);
    put_real_bound(object, "shares_normalized", true, share->shares);
    put_number(object, "shares", association->shares);
    put_resources(object, showing, association, share);
    put_real_bound(object, "effective_usage", true, share->effective_usage);
    put_real_bound(object, "usage_normalized", true, showing->all_usage > 0 ? usage / showing->all_usage : 0);
    put_integer(object, "usage", (int64_t)usage);
    put_real_bound(object, "fairshare.factor", true, share->fair_share);
    put_real_bound(object, "fairshare.level", isfinite(share->level), share->level);
    put_list(object, "type", *association->user ? "USER" : "ASSOCIATION", ",");
    return object;
}

static int print_json(const struct showing *showing, const struct association_set *order)
{
    SCOPED(buf, text);
    json_t *document = json_object(), *shares = json_array();
    VEC_EACH (association, order) {
        const FairShare *share = map_get(&showing->shares, &(*association)->id, sizeof(uint32_t));
        if (share && is_shown(showing->options, *association))
            json_array_append_new(shares, share_json(showing, *association, share));
    }
    put(document, "shares.shares", shares);
    put_integer(document, "shares.total_shares", 0);
    json_document_end(document, showing->list->cluster);
    format_json(&text, document);
    print(&text);
    return 0;
}

static int show(const struct sshare_options *options, const AccountList *list)
{
    SCOPED(showing, showing);
    SCOPED(association_set, order);
    SCOPED(columns, columns);
    struct error err;
    const char *default_fields = arena_printf(
        &columns.arena, "Account,User,%sRawShares,NormShares,RawUsage,%s", options->partitions ? "Partition," : "",
        options->long_form ? "NormUsage,EffectvUsage,FairShare,LevelFS,GrpTRESMins,TRESRunMins"
                           : "EffectvUsage,FairShare");
    if (!report_columns(&options->report, &table, text_or(options->format, default_fields), &columns, &err))
        return say_error(NULL, &err);
    showing = (struct showing){options, list};
    tree_index(&showing.tree, list->accounts);
    for (size_t i = 0; i < list->n_shares; i++) {
        map_put(&showing.shares, &list->shares[i]->id, sizeof(uint32_t), list->shares[i]);
        showing.all_usage = MAX(showing.all_usage, spent_get(list->shares[i]->spent, list->shares[i]->n_spent, BILLED));
    }
    tree_walk(&showing.tree, &order);
    tres_catalogue_fill(&showing.catalogue, list);
    if (options->json)
        return print_json(&showing, &order);
    VEC_EACH (association, &order)
        if (is_shown(options, *association))
            add_row(&showing, *association);
    if (options->clusters) /* even with --noheader, as Slurm's sshare does */
        print_line("CLUSTER: %s", list->cluster);
    report_print_sheet(&options->report, &columns, &showing.sheet);
    return 0;
}

/* The list, with the name of each uid in it added. */
static const char *name_users(struct arena *arena, const char *users)
{
    SCOPED(words, entries);
    SCOPED(buf, names);
    text_split(arena, users, ",", &entries);
    buf_puts(&names, users);
    VEC_EACH (entry, &entries) {
        uint32_t uid;
        const struct passwd *user = parse_u32(*entry, &uid) ? getpwuid(uid) : NULL;
        if (user)
            buf_printf(&names, ",%s", user->pw_name);
    }
    return arena_strdup(arena, buf_text(&names));
}

int sshare_main(const char *const *words, size_t count)
{
    struct sshare_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    if (options.list_fields)
        return report_list_fields(&table, 17);
    if (!options.users && !options.all)
        options.users = arena_printf(&parser.arena, "%u", geteuid());
    if (options.users)
        options.users = name_users(&parser.arena, options.users);
    const AccountList *list = !options.clusters || client_check_cluster(&client, options.clusters, &err)
                                  ? client_list_accounts(&client, true, &err)
                                  : NULL;
    if (!list)
        return say_error(NULL, &err);
    return show(&options, list);
}
