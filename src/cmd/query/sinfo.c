/* sinfo: partitions and their nodes. Nodes that look alike in the chosen columns share a row. */
#include "cmd/common/commands.h"
#include "cmd/common/json_output.h"
#include "cmd/common/listing.h"
#include "cmd/common/own_node.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/format/nodes/cluster_json.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/format/nodes/reservations.h"

struct sinfo_options {
    struct listing_options listing;
    const char *nodes, *partitions, *states;
    bool all, dead, exact, future, reasons, by_node, responding, summary, reservations;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sinfo_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct sinfo_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"all", 'a', FLAG(all), "include hidden partitions", "*_ALL"},
    {"clusters,cluster", 'M', TEXT("NAME", listing.clusters), "this cluster's own name, or all", "SLURM_CLUSTERS"},
    {"dead", 'd', FLAG(dead), "only nodes that do not respond"},
    {"exact", 'e', FLAG(exact), "group only nodes of the same size"},
    {"format", 'o', TEXT("FORMAT", listing.letters), "fields by letter, such as \"%P %G\"", "*_FORMAT"},
    {"Format", 'O', TEXT("FORMAT", listing.names), "fields by name, such as NodeList,GresUsed:40"},
    {"future", 'F', FLAG(future), "include nodes in state FUTURE"},
    {"iterate", 'i', "SECONDS", OPTION_COUNT, offsetof(struct sinfo_options, listing.repeat_s), NULL, "repeat this often"},
    JSON_OPTION(struct sinfo_options, listing.json),
    {"list-reasons", 'R', FLAG(reasons), "list why nodes are down or drained"},
    {"long", 'l', FLAG(listing.long_form), "show more fields"},
    {"Node", 'N', FLAG(by_node), "give each node a line for each of its partitions"},
    {"nodes", 'n', TEXT("NODES", nodes), "only these nodes"},
    {"noheader", 'h', FLAG(listing.no_header), "leave out the titles"},
    {"partition,partitions", 'p', TEXT("NAMES", partitions), "only these partitions", "*_PARTITION"},
    {"reservation", 'T', FLAG(reservations), "list reservations"},
    {"responding", 'r', FLAG(responding), "only nodes that respond"},
    {"sort", 'S', TEXT("FIELDS", listing.sort), "the order, such as P,-m", "*_SORT"},
    {"states", 't', TEXT("STATES", states), "only nodes in these states"},
    {"summarize", 's', FLAG(summary), "one line for each partition"},
    {"federation", 0, NULL, OPTION_IGNORED}, {"hide", 0, NULL, OPTION_IGNORED}, {"local", 0, NULL, OPTION_IGNORED},
    {"noconvert", 0, NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sinfo",
    .operands = "",
    .purpose = "List partitions and their nodes.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SINFO",
    .usage_status = 1,
};

struct table {
    const struct sinfo_options *options;
    const ClusterInfo *cluster;
    struct arena arena;
    struct columns columns;
    struct map named;
    struct words states;
    VEC(struct node_row) rows;
    struct map row_numbers; /* by what the row's nodes have in common */
    struct map members;     /* row and node */
};

static void table_done(struct table *table)
{
    VEC_EACH (row, &table->rows)
        VEC_FREE(&row->nodes);
    VEC_FREE(&table->rows);
    map_done(&table->named);
    map_done(&table->row_numbers);
    map_done(&table->members);
    words_done(&table->states);
    columns_done(&table->columns);
    arena_done(&table->arena);
}

static const char *default_format(const struct sinfo_options *options)
{
    bool more = options->listing.long_form;
    if (options->summary)
        return "%#P %.5a %.10l %.16F %N";
    if (options->by_node)
        return more ? "%#N  %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%#N  %.6D %.#P %6t";
    if (options->reasons)
        return more ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N";
    return more ? "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %.11i %N" : "%#P %.5a %.10l %.6D %.6t %N";
}

static const char *default_order(const struct sinfo_options *options)
{
    if (options->by_node)
        return "N";
    return options->reasons ? "" : "#P,-t";
}

static bool read_choices(struct table *table, struct client *client, struct error *err)
{
    SCOPED(words, names);
    if (!hostlist_expand(&table->arena, own_node_substitute(client, text_or(table->options->nodes, "")), &names, err))
        return false;
    VEC_EACH (name, &names)
        map_put_text(&table->named, *name, table);
    text_split(&table->arena, text_or(table->options->states, table->options->reasons ? "down,drain,fail" : ""), ",&+",
               &table->states);
    VEC_EACH (state, &table->states) {
        if (is_node_state(*state + (**state == '~')))
            continue;
        error_set(err, "Bad state string: \"%s\"", *state);
        error_hint(err, "error: valid states: " LISTED_NODE_STATES);
        return false;
    }
    return true;
}

/* A state after a ~ is one that the node must not be in. Where a + or a & joins any of the states, all must hold. */
static bool has_wanted_state(const struct table *table, const NodeInfo *node)
{
    size_t matches = 0;
    VEC_EACH (state, &table->states) {
        bool is_negated = **state == '~';
        if (node_is_in_state(node, is_negated ? *state + 1 : *state) != is_negated)
            matches++;
    }
    bool needs_all = table->options->states && strpbrk(table->options->states, "&+");
    return matches == table->states.count || (matches && !needs_all);
}

static bool is_wanted(const struct table *table, const NodeInfo *node)
{
    const struct sinfo_options *options = table->options;
    if (options->nodes && !map_get_text(&table->named, node->status->name))
        return false;
    if (node->future && !options->future)
        return false;
    if (options->dead && !node_is_silent(node))
        return false;
    if (options->responding && node_is_silent(node))
        return false;
    return has_wanted_state(table, node);
}

/* `node` is NULL for a partition that has none to show. */
static void add(struct table *table, size_t partition, const NodeInfo *node)
{
    struct node_row one = {
        .cluster = table->cluster,
        .partition = table->cluster->partitions[partition],
        .partition_order = partition,
        .nodes = {&node, node != NULL},
    };
    unsigned splits = SPLITS_ROWS | (table->options->exact ? SPLITS_IF_EXACT : 0);
    SCOPED(buf, key);
    buf_number(&key, table->options->by_node ? table->rows.count : 0);
    VEC_EACH (column, &table->columns.list) {
        buf_puts(&key, "\n");
        if (column->field->flags & splits)
            field_write(&key, column->field, &one);
    }
    size_t *number = map_get_text(&table->row_numbers, key.data);
    if (!number) {
        number = arena_copy(&table->arena, &table->rows.count, sizeof(size_t));
        map_put_text(&table->row_numbers, key.data, number);
        VEC_PUSH(&table->rows,
                 (struct node_row){.cluster = one.cluster, .partition = one.partition, .partition_order = partition});
    }
    const void *member[] = {number, node};
    if (node && !map_get(&table->members, member, sizeof(member))) {
        map_put(&table->members, member, sizeof(member), table);
        VEC_PUSH(&table->rows.items[*number].nodes, node);
    }
}

static void add_partition(struct table *table, size_t index)
{
    const struct sinfo_options *options = table->options;
    const PartitionInfo *partition = table->cluster->partitions[index];
    bool any = false, names_partition = false;
    if (options->partitions && !list_has(options->partitions, partition->name))
        return;
    if (!options->partitions && !options->all && listing_hides_partition(table->cluster, partition))
        return;
    for (size_t i = 0; i < partition->n_nodes; i++) {
        const NodeInfo *node = table->cluster->nodes[partition->nodes[i]];
        if (is_wanted(table, node)) {
            add(table, index, node);
            any = true;
        }
    }
    VEC_EACH (column, &table->columns.list)
        if (column->field->flags & OF_PARTITION)
            names_partition = true;
    if (!any && names_partition && !options->by_node && !options->reasons)
        add(table, index, NULL);
}

/* JSON has no columns, but its rows are split as if it had these. */
#define JSON_SPLITS "Partition,StateComplete,Features,Gres,GresUsed,AllocMem,Reason,TimeStamp,User,Comment,Reservation"

/* Under %all, Slurm has a space after each field whose letter is a capital. */
static void space_out_capitals(struct columns *columns)
{
    VEC_EACH (column, &columns->list)
        if (column->field->letter < 'a')
            column->suffix = *column->suffix ? " |" : " ";
}

static bool choose_columns(const struct parser *parser, struct table *table, struct error *err)
{
    const struct sinfo_options *options = table->options;
    if (options->listing.json)
        return columns_parse_names(&table->columns, &node_fields, JSON_SPLITS, err);
    if (!listing_columns(parser, &options->listing, &node_fields, default_format(options), &table->columns, err))
        return false;
    if (table->columns.has_all)
        space_out_capitals(&table->columns);
    return true;
}

static void write_json(struct buf *out, const struct table *table)
{
    struct json_list list = json_list_begin(out, "sinfo");
    VEC_EACH (row, &table->rows)
        json_list_add(&list, node_row_json(row));
    json_list_end(&list, table->cluster->name);
}

static void write_table(struct buf *out, struct table *table)
{
    VEC_EACH (row, &table->rows)
        columns_fit(&table->columns, row);
    if (!table->options->listing.no_header)
        columns_write(out, &table->columns, NULL);
    VEC_EACH (row, &table->rows)
        columns_write(out, &table->columns, row);
}

static int show(struct parser *parser, struct client *client)
{
    const struct sinfo_options *options = parser->record;
    SCOPED(table, table);
    SCOPED(buf, text);
    struct error err;
    table.options = options;
    if (!read_choices(&table, client, &err) || !choose_columns(parser, &table, &err))
        return say_error(NULL, &err);
    table.cluster = client_describe_needing(client, PRIVATE_NODES | PRIVATE_PARTITIONS, &err);
    if (!table.cluster)
        return say_call_failed("slurm_load_partitions", &err);
    for (size_t i = 0; i < table.cluster->n_partitions; i++)
        add_partition(&table, i);
    const char *order = text_or(options->listing.sort, default_order(options));
    if (!rows_sort(table.rows.items, table.rows.count, sizeof(struct node_row), &node_fields, order, &err))
        return say_error(NULL, &err);
    if (options->listing.json)
        write_json(&text, &table);
    else
        write_table(&text, &table);
    print(&text);
    return 0;
}

static int show_reservations(struct parser *parser, struct client *client)
{
    SCOPED(buf, text);
    struct error err;
    const struct sinfo_options *options = parser->record;
    if (options->listing.json)
        return print_reservations_json(client, NULL);
    const Reservations *all = client_list_reservations(client, &err);
    if (!all)
        return say_call_failed("slurm_load_reservations", &err);
    if (all->n_list)
        format_reservation_table(&text, all, clock_wall_ms() / 1000, !options->listing.no_header);
    else
        buf_puts(&text, "No reservations in the system\n");
    print(&text);
    return 0;
}

int sinfo_main(const char *const *words, size_t count)
{
    struct sinfo_options options = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count) ||
        !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    options.listing.has_own_format = options.summary || options.by_node || options.reasons;
    return listing_run(&parser, &options.listing, options.reservations ? show_reservations : show);
}
