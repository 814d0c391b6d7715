/* sprio: the factors of the priority of each job that waits. */
#include <math.h>

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "lib/client/client.h"
#include "lib/format/sheet.h"

struct sprio_options {
    struct filter_options filter;
    const char *format, *sort, *clusters;
    bool no_header, long_form, normalised, weights;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sprio_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct sprio_options, member), NULL
#define LIST(value, member) value, OPTION_LIST, offsetof(struct sprio_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"clusters,cluster", 'M', TEXT("NAME", clusters), "this cluster's own name, or all", "SLURM_CLUSTERS"},
    {"format", 'o', TEXT("FORMAT", format), "fields by letter, such as \"%i %Y %F\"", "*_FORMAT"},
    {"jobs,job", 'j', LIST("IDS", filter.jobs), "only these jobs"},
    {"long", 'l', FLAG(long_form), "show every factor"},
    {"noheader", 'h', FLAG(no_header), "leave out the titles"},
    {"norm", 'n', FLAG(normalised), "show the factors before they are weighted"},
    {"partition", 'p', LIST("NAMES", filter.partitions), "only these partitions"},
    {"sort", 'S', TEXT("FIELDS", sort), "the order, such as -y"},
    {"user,users", 'u', LIST("USERS", filter.users), "only jobs of these users"},
    {"weights", 'w', FLAG(weights), "show the weights instead"},
    {"federation", 0, NULL, OPTION_IGNORED}, {"local", 0, NULL, OPTION_IGNORED}, {"sibling", 0, NULL, OPTION_IGNORED},
    {"verbose", 'v', NULL, OPTION_IGNORED},
};

/* A small letter is the factor before it is weighted. */
static const struct term {
    const char *name;
    char letter;
} terms[] = {{"age", 'A'}, {"association", 'B'}, {"fair share", 'F'}, {"job size", 'J'}, {"partition", 'P'}, {"QOS", 'Q'}};

#define BY_LETTER(letter, title) {#letter, #letter[0], title, write_cell}
#define BOTH(upper, lower, title) BY_LETTER(upper, title), BY_LETTER(lower, title)

static const struct field fields[] = {
    BOTH(A, a, "AGE"), BOTH(B, b, "ASSOC"), BOTH(F, f, "FAIRSHARE"), BOTH(J, j, "JOBSIZE"), BOTH(P, p, "PARTITION"),
    BOTH(Q, q, "QOS"), BOTH(T, t, "TRES"), BOTH(Y, y, "PRIORITY"), BY_LETTER(c, "CLUSTER"), BY_LETTER(i, "JOBID"),
    BY_LETTER(n, "QOSNAME"), BY_LETTER(N, "NICE"), BY_LETTER(o, "ACCOUNT"), BY_LETTER(r, "PARTITION"),
    BY_LETTER(S, "SITE"), BY_LETTER(u, "USER"),
};
// clang-format on

static const struct field_table table = {fields, COUNT(fields)};
static const struct command_syntax syntax = {
    .name = "sprio",
    .operands = "",
    .purpose = "Show what makes up the priorities of the jobs that wait.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SPRIO",
    .usage_status = 1,
};

static const Factor *find_factor(Factor *const *factors, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (streq(factors[i]->name, name))
            return factors[i];
    return NULL;
}

static bool is_tres(const Factor *factor)
{
    for (size_t i = 0; i < COUNT(terms); i++)
        if (streq(terms[i].name, factor->name))
            return false;
    return true;
}

static void set_factors(struct sheet *sheet, Factor *const *factors, size_t count, bool of_weights)
{
    SCOPED(buf, weighted);
    SCOPED(buf, plain);
    for (const struct term *term = terms; term < terms + COUNT(terms); term++) {
        const Factor *factor = find_factor(factors, count, term->name);
        double value;
        if (!factor)
            value = 0;
        else if (of_weights)
            value = 1;
        else
            value = factor->value;
        double points = factor ? value * factor->weight : 0;
        sheet_set(sheet, (char[]){term->letter, 0}, "%.0f", trunc(points));
        sheet_set(sheet, (char[]){(char)(term->letter + 'a' - 'A'), 0}, "%.*f", of_weights ? 0 : 7,
                  of_weights ? points : value);
    }
    for (size_t i = 0; i < count; i++) {
        double value = of_weights ? 1 : factors[i]->value;
        if (!is_tres(factors[i]) || value == 0)
            continue;
        buf_printf(&weighted, "%s%s=%.0f", weighted.size ? "," : "", factors[i]->name,
                   trunc(value * factors[i]->weight));
        buf_printf(&plain, "%s%s=%.2f", plain.size ? "," : "", factors[i]->name, value);
    }
    sheet_set_text(sheet, "T", buf_text(&weighted));
    sheet_set_text(sheet, "t", buf_text(of_weights ? &weighted : &plain));
}

static void add_job(struct sheet *sheet, const JobPriority *job, const char *cluster)
{
    sheet_add_row(sheet);
    sheet_set(sheet, "i", "%u", job->job_id);
    sheet_set(sheet, "Y", "%u", job->priority);
    sheet_set(sheet, "y", "%.14f", (double)job->priority / UINT32_MAX);
    sheet_set(sheet, "N", "%d", job->nice);
    sheet_set(sheet, "S", "%d", job->site_factor);
    sheet_set_text(sheet, "c", cluster);
    sheet_set_text(sheet, "n", job->qos);
    sheet_set_text(sheet, "o", job->account);
    sheet_set_text(sheet, "r", job->partition);
    sheet_set_text(sheet, "u", job->user);
    set_factors(sheet, job->factors, job->n_factors, false);
}

static void add_column(struct buf *format, const struct sprio_options *options, int width, char letter)
{
    if (options->normalised)
        buf_printf(format, " %%%d%c", width, letter - 'A' + 'a');
    else
        buf_printf(format, " %%.%d%c", width, letter);
}

static void default_format(struct buf *out, const struct sprio_options *options, const PriorityList *list)
{
    buf_puts(out, "%.15i %9r");
    if (options->long_form || options->filter.users)
        buf_puts(out, " %.8u");
    if (options->long_form)
        buf_puts(out, " %.8o");
    add_column(out, options, 10, 'Y');
    if (!options->normalised)
        buf_puts(out, " %.10S");

    for (const struct term *term = terms; term < terms + COUNT(terms); term++) {
        if (options->long_form && term->letter == 'Q')
            buf_puts(out, options->normalised ? " %10n" : " %.10n");
        if (options->long_form || find_factor(list->weights, list->n_weights, term->name))
            add_column(out, options, 10, term->letter);
    }
    if (options->long_form && !options->normalised)
        buf_puts(out, " %.11N");

    bool has_tres = false;
    for (size_t i = 0; i < list->n_weights; i++)
        if (is_tres(list->weights[i]))
            has_tres = true;
    if (options->long_form || has_tres)
        add_column(out, options, 20, 'T');
}

static int show(const struct sprio_options *options, const PriorityList *list)
{
    SCOPED(sheet, sheet);
    SCOPED(columns, columns);
    SCOPED(buf, text);
    struct error err;
    default_format(&text, options, list);
    for (size_t i = 0; !options->weights && i < list->n_jobs; i++)
        add_job(&sheet, list->jobs[i], list->cluster);
    if (options->weights) {
        sheet_add_row(&sheet);
        sheet_set_text(&sheet, "i", "Weights");
        sheet_set_text(&sheet, "S", "1");
        set_factors(&sheet, list->weights, list->n_weights, true);
    }
    if (!columns_parse_letters(&columns, &table, text_or(options->format, text.data), &err))
        return say_error("Invalid job format specification", &err);
    if (!rows_sort(sheet.rows.items, sheet.rows.count, sizeof(struct map), &table, text_or(options->sort, "i"), &err))
        return say_error(NULL, &err);
    buf_resize(&text, 0);
    if (!sheet.rows.count && (options->filter.jobs || options->filter.users))
        buf_puts(&text, "Unable to find jobs matching user/id(s) specified\n");
    else if (!options->no_header)
        columns_write(&text, &columns, NULL);
    VEC_EACH (row, &sheet.rows)
        columns_write(&text, &columns, row);
    print(&text);
    return 0;
}

/* Joins the pages. The caller frees the array `jobs`, and the client has the rest. */
static bool list_priorities(struct client *client, JobFilter filter, PriorityList *list, struct error *err)
{
    VEC(JobPriority *) jobs = {0};
    for (filter.page_from = 1; filter.page_from; filter.page_from = list->next_page) {
        const Message *answer =
            client_call(client, MESSAGE(LIST_PRIORITIES, list_priorities, &filter), MESSAGE__BODY_PRIORITY_LIST, err);
        if (!answer) {
            VEC_FREE(&jobs);
            return false;
        }
        *list = *answer->priority_list;
        for (size_t i = 0; i < list->n_jobs; i++)
            VEC_PUSH(&jobs, list->jobs[i]);
    }
    RECORD_BORROW(list, jobs, &jobs);
    return true;
}

int sprio_main(const char *const *words, size_t count)
{
    struct sprio_options options = {0};
    struct error err;
    JobFilter filter;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    filter_add_operands(&parser.arena, &options.filter, &parser.operands);
    if (!filter_build(&client.arena, &options.filter, &filter, &err))
        return say_error(NULL, &err);
    if (options.clusters && !client_check_cluster(&client, options.clusters, &err))
        return say_error(NULL, &err);
    PriorityList list;
    if (!list_priorities(&client, filter, &list, &err))
        return say_error(NULL, &err);
    int status = show(&options, &list);
    free(list.jobs);
    return status;
}
