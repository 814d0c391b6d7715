/* berth usage */
#include "lib/format/usage.h"
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/own_node.h"
#include "lib/base/dates.h"
#include "lib/client/client.h"

struct usage_options {
    struct filter_options filter;
    const char *by, *since, *until;
    bool json, csv;
};

#define AT(member) offsetof(struct usage_options, member), NULL

static const struct option_row rows[] = {
    {"account", 'A', "NAMES", OPTION_LIST, AT(filter.accounts), "only jobs of these accounts"},
    {"by", 0, "KEYS", OPTION_LIST, AT(by), "any of user, account, partition, node, qos, name, and month or day"},
    {"csv", 0, NULL, OPTION_FLAG, AT(csv), "write CSV"},
    {"json", 0, NULL, OPTION_FLAG, AT(json), "write JSON"},
    {"me", 0, NULL, OPTION_FLAG, AT(filter.me), "only your own jobs"},
    {"node,nodelist", 'w', "NODES", OPTION_LIST, AT(filter.nodes), "only what was held on these nodes"},
    {"partition", 'p', "NAMES", OPTION_LIST, AT(filter.partitions), "only jobs in these partitions"},
    {"since,starttime", 'S', "TIME", OPTION_TEXT, AT(since), "by default 30 days ago, or with --by month a year"},
    {"until,endtime", 'E', "TIME", OPTION_TEXT, AT(until), "by default now"},
    {"user", 'u', "USERS", OPTION_LIST, AT(filter.users), "only jobs of these users"},
};

static const struct command_syntax syntax = {
    .name = "berth usage",
    .operands = "",
    .purpose = "Add up the GPU-hours that jobs held and kept busy, their energy and their waits.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 2,
};

struct question {
    ListUsage request;
    JobFilter filter;
    struct words by;
    VEC(int64_t) cuts;
    const char *period; /* "month" or "day"; or NULL */
};

static void question_done(struct question *question)
{
    words_done(&question->by);
    VEC_FREE(&question->cuts);
}

static bool read_keys(struct arena *arena, const char *text, struct question *question, struct error *err)
{
    ListUsage *request = &question->request;
    uint32_t seen = 0;
    text_split(arena, text, ",", &question->by);
    request->by = ARENA_NEW(arena, ListUsage__Key, question->by.count);
    VEC_EACH (name, &question->by) {
        bool is_period = list_has("month,day", *name);
        const ProtobufCEnumValue *key =
            protobuf_c_enum_descriptor_get_value_by_name(&list_usage__key__descriptor, is_period ? "period" : *name);
        if (!key || streq(*name, "period") || seen >> key->value & 1) {
            error_set(err, "cannot add up by \"%s\"%s", *name, key ? " as well" : "");
            error_hint(err, "write any of user, account, partition, node, qos, name, and month or day, each once");
            return false;
        }
        seen |= 1U << key->value;
        if (is_period)
            question->period = *name;
        request->by[request->n_by++] = (ListUsage__Key)key->value;
    }
    if (!seen)
        return FAIL(err, "--by names nothing");
    return true;
}

static bool read_span(const struct usage_options *options, struct question *question, struct error *err)
{
    enum date_unit unit = question->period && streq(question->period, "month") ? DATE_MONTH : DATE_DAY;
    int64_t now = clock_wall_ms() / 1000;
    int64_t since = 0;
    int64_t until = now + 1;
    if (!read_past_time(options->since, now, &since, err) || !read_end_time(options->until, now, since, &until, err))
        return false;
    if (!options->since)
        since = date_add(date_floor(until - 1, unit), unit == DATE_MONTH ? -11 : -30, unit);
    VEC_PUSH(&question->cuts, since);
    for (int64_t cut = date_floor(since, unit);
         question->period && (cut = date_floor(date_add(cut + 7200, 1, unit), unit)) < MIN(until, now + 1);)
        VEC_PUSH(&question->cuts, cut);
    VEC_PUSH(&question->cuts, until);
    RECORD_BORROW(&question->request, cuts, &question->cuts);
    if (since >= until)
        return FAIL(err, "--since is not before --until");
    return true;
}

static int by_keys(const void *a, const void *b)
{
    const UsageRow *x = *(UsageRow *const *)a;
    const UsageRow *y = *(UsageRow *const *)b;
    int order = 0;
    for (size_t i = 0; !order && i < MIN(x->n_keys, y->n_keys); i++)
        order = text_compare_natural(x->keys[i], y->keys[i]);
    return order;
}

static void name_periods(const struct question *question, const UsageTable *table, struct arena *arena)
{
    for (size_t i = 0; i < table->n_rows; i++) {
        for (size_t key = 0; key < MIN(question->by.count, table->rows[i]->n_keys); key++) {
            SCOPED(buf, date);
            if (question->by.items[key] != question->period)
                continue;
            format_date_iso(&date, strtoll(table->rows[i]->keys[key], NULL, 10));
            table->rows[i]->keys[key] =
                arena_copy(arena, date.data, strlen(streq(question->period, "day") ? "YYYY-MM-DD" : "YYYY-MM"));
        }
    }
}

static bool read_question(struct arena *arena, const struct usage_options *options, struct question *question,
                          struct error *err)
{
    if (options->json && options->csv)
        return FAIL(err, "give only one of --json and --csv");
    if (!read_keys(arena, options->by ? options->by : "user", question, err) || !read_span(options, question, err))
        return false;
    return filter_build(arena, &options->filter, &question->filter, err);
}

int usage_main(const char *const *words, size_t count)
{
    struct usage_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(question, question);
    SCOPED(buf, text);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    list_usage__init(&question.request);
    question.request.filter = &question.filter;
    options.filter.nodes = own_node_substitute(&client, options.filter.nodes);
    if (!read_question(&client.arena, &options, &question, &err)) {
        say_error(NULL, &err);
        return 2;
    }
    const Message *answer =
        client_call(&client, MESSAGE(LIST_USAGE, list_usage, &question.request), MESSAGE__BODY_USAGE_TABLE, &err);
    if (!answer)
        return say_error(NULL, &err);
    const UsageTable *table = answer->usage_table;
    name_periods(&question, table, &client.arena);
    sort(table->rows, table->n_rows, sizeof(UsageRow *), by_keys);
    struct usage_report report = {
        .by = &question.by,
        .rows = table->rows,
        .count = table->n_rows,
        .since = question.cuts.items[0],
        .until = question.cuts.items[question.cuts.count - 1],
    };
    if (options.json)
        format_usage_json(&text, &report);
    else if (options.csv)
        format_usage_csv(&text, &report);
    else
        format_usage_table(&text, &report);
    print(&text);
    return 0;
}
