#include "lib/explain/slurm/records.h"

#include <ctype.h>

#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/model/cluster.h"

static void records_done(struct slurm_records *records)
{
    VEC_EACH (record, records)
        VEC_FREE(record);
    VEC_FREE(records);
    map_done(&records->names);
}

void slurm_view_done(struct slurm_view *view)
{
    records_done(&view->jobs);
    records_done(&view->nodes);
    records_done(&view->partitions);
    VEC_FREE(&view->config);
    VEC_FREE(&view->gres_used);
    arena_done(&view->arena);
}

/* Where each key has a line to itself, these run to its end, whatever a user has put in them. */
static bool is_free_text(const char *key, const char *line)
{
    return (streq(key, "JobName") && !strstr(line, " MinCPUsNode=")) ||
           (list_has("Reason,Comment,AdminComment,Command,WorkDir,StdOut,StdErr,OS", key) &&
            text_after(line + strspn(line, " \t"), key));
}

static void add_pairs(struct arena *arena, const char *line, struct slurm_record *record)
{
    for (const char *at = line + strspn(line, " \t"); *at; at += strspn(at, " \t")) {
        size_t size = strcspn(at, " \t"), key_size = strcspn(at, "= \t");
        const char *key = arena_copy(arena, at, key_size);
        if (key_size < size && is_free_text(key, line))
            size = strlen(at);
        while (size > key_size + 1 && isspace((unsigned char)at[size - 1]))
            size--;
        if (key_size < size)
            VEC_PUSH(record, (struct slurm_pair){.key = key,
                                                 .value = arena_copy(arena, at + key_size + 1, size - key_size - 1)});
        at += size;
    }
}

/* NULL for a repeat. */
static struct slurm_record *begin_record(struct slurm_records *records, const char *line)
{
    size_t size = strcspn(line, " \t");
    if (map_get(&records->names, line, size))
        return NULL;
    map_put(&records->names, line, size, records);
    VEC_PUSH(records, (struct slurm_record){0});
    return &records->items[records->count - 1];
}

/* -1 if the line begins no record. */
static int kind_of(const char *line)
{
    static const char *const first_keys[] = {"JobId=", "NodeName=", "PartitionName="};
    for (size_t i = 0; i < COUNT(first_keys); i++)
        if (text_after(line, first_keys[i]))
            return (int)i;
    return -1;
}

static size_t find_column(const struct words *titles, const char *names)
{
    size_t column = 0;
    while (column < titles->count && !list_has(names, titles->items[column]))
        column++;
    return column;
}

static void read_other_line(struct slurm_view *view, const char *line, struct words *titles)
{
    SCOPED(words, cells);
    SCOPED(words, names);
    struct error unused;
    text_split(&view->arena, line, " \t|", &cells);
    size_t used = find_column(titles, "GRES_USED"), nodes = find_column(titles, "NODELIST,HOSTNAMES");
    if (cells.count > 1 && streq(cells.items[1], "=")) {
        VEC_PUSH(&view->config,
                 (struct slurm_pair){.key = cells.items[0], .value = cells.count > 2 ? cells.items[2] : ""});
    } else if (find_column(&cells, "GRES_USED") < cells.count) {
        words_done(titles);
        text_split(&view->arena, line, " \t|", titles);
    } else if (MAX(used, nodes) < titles->count && cells.count == titles->count &&
               hostlist_expand(&view->arena, cells.items[nodes], &names, &unused)) {
        VEC_EACH (name, &names)
            VEC_PUSH(&view->gres_used, (struct slurm_pair){.key = *name, .value = cells.items[used]});
    }
}

void slurm_view_read(struct slurm_view *view, const char *text)
{
    struct slurm_records *const kinds[] = {&view->jobs, &view->nodes, &view->partitions};
    SCOPED(words, lines);
    SCOPED(words, titles);
    struct slurm_record *record = NULL;
    bool inside = false;
    text_split(&view->arena, text, "\n", &lines);
    VEC_EACH (line, &lines) {
        int kind = kind_of(*line);
        inside = kind >= 0 || (inside && isspace((unsigned char)**line));
        if (kind >= 0)
            record = begin_record(kinds[kind], *line);
        if (!inside)
            read_other_line(view, *line, &titles);
        else if (record)
            add_pairs(&view->arena, *line, record);
    }
}

const char *slurm_text(const struct slurm_record *record, const char *key)
{
    for (size_t i = 0; record && i < record->count; i++)
        if (streq(record->items[i].key, key))
            return list_has("(null),N/A,None,Unknown", record->items[i].value) ? "" : record->items[i].value;
    return "";
}

uint64_t slurm_number(const struct slurm_record *record, const char *key)
{
    uint64_t number;
    const char *text = slurm_text(record, key);
    return scan_number(&text, UINT32_MAX, &number) ? number : 0;
}

int64_t slurm_time(const struct slurm_record *record, const char *key)
{
    int64_t time;
    const char *text = slurm_text(record, key);
    return isdigit((unsigned char)*text) && parse_date(text, 0, DATE_PAST, &time, &(size_t){0}) ? time : 0;
}

/* Sizes may have a fraction: "1.50T". */
uint64_t slurm_tres(const char *list, const char *name)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    text_split(&arena, list, ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *value = text_after(*entry, name), *units = "MGTP";
        char *end;
        if (!value || (*name && !scan_byte(&value, '=')))
            continue;
        double amount = strtod(value, &end);
        const char *unit = *end ? strchr(units, *end) : NULL;
        amount = *end == 'K' ? amount / 1024 : amount * (double)(UINT64_C(1) << 10 * (unit ? unit - units : 0));
        return amount > 0 && amount < (double)INT64_MAX ? (uint64_t)amount : 0;
    }
    return 0;
}

bool slurm_list_has_node(const char *hostlist, const char *name)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error unused;
    hostlist_expand(&arena, hostlist, &names, &unused);
    VEC_EACH (each, &names)
        if (streq(*each, name))
            return true;
    return false;
}

bool slurm_job_holds(const struct slurm_record *job)
{
    return list_has("RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,SIGNALING", slurm_text(job, "JobState"));
}

const char *slurm_job_label(const struct slurm_record *job, struct arena *arena)
{
    const char *task = slurm_text(job, "ArrayTaskId");
    if (!*task)
        return slurm_text(job, "JobId");
    return arena_printf(arena, strpbrk(task, ",-%") ? "%s_[%s]" : "%s_%s", slurm_text(job, "ArrayJobId"), task);
}

const char *slurm_job_user(const struct slurm_record *job, struct arena *arena)
{
    const char *user = slurm_text(job, "UserId");
    return arena_copy(arena, user, strcspn(user, "("));
}

const char *slurm_node_outage(const struct slurm_record *node, struct arena *arena)
{
    static const char *const signs[] = {"DOWN",   "DRAIN", "FAIL",           "MAINT", "RESERVED",
                                        "FUTURE", "INVAL", "NOT_RESPONDING", "*"};
    const char *state = slurm_text(node, "State"), *reason = slurm_text(node, "Reason");
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(state, signs[i]) &&
            !(strstr(state, "POWER") && streq(signs[i], "DOWN") && !text_after(state, "DOWN")))
            return *reason ? arena_printf(arena, "%s (%s)", state, reason) : state;
    return "";
}

void slurm_gpu_list_done(struct slurm_gpu_list *list)
{
    VEC_FREE(list);
}

/* Releases have written "gpu:a100:2", "gres:gpu:2", "gres/gpu=2", "gpu:(null):2(IDX:0-1)" and "gpu(IDX:0-1)". */
static void read_entry(const char *entry, struct arena *arena, struct slurm_gpu_list *list)
{
    SCOPED(words, parts);
    SCOPED(numbers, indexes);
    const char *listed = strstr(entry, "(IDX:");
    struct slurm_gpus gpus = {.type = ""};
    entry = text_or(text_after(entry, "gres/"), text_or(text_after(entry, "gres:"), entry));
    if (text_after(entry, "gpu:(null)"))
        entry = arena_printf(arena, "gpu%s", entry + strlen("gpu:(null)"));
    text_split(arena, arena_copy(arena, entry, strcspn(entry, "(")), ":=", &parts);
    if (!parts.count || !streq(parts.items[0], "gpu"))
        return;
    if (listed)
        ranges_parse(arena_copy(arena, listed + strlen("(IDX:"), strcspn(listed + strlen("(IDX:"), ")")),
                     NODE_MAX_GPUS - 1, &indexes);
    VEC_EACH (index, &indexes)
        gpus.indexes |= BIT(*index);
    bool counted = parts.count > 1 && parse_u32(parts.items[parts.count - 1], &gpus.count);
    if (!counted)
        gpus.count = listed ? count_bits(gpus.indexes) : 1;
    gpus.type = parts.count > 1U + counted ? parts.items[1] : "";
    VEC_PUSH(list, gpus);
}

void slurm_read_gpus(const char *text, struct arena *arena, struct slurm_gpu_list *list)
{
    for (const char *at = text; *at; at += *at == ',') {
        const char *start = at;
        for (bool inside = false; *at && (inside || *at != ','); at++)
            inside = *at == '(' || (inside && *at != ')');
        read_entry(arena_copy(arena, start, (size_t)(at - start)), arena, list);
    }
}

uint32_t slurm_count_gpus(const char *text, const char *type)
{
    SCOPED(arena, arena);
    SCOPED(slurm_gpu_list, list);
    uint32_t count = 0;
    slurm_read_gpus(text, &arena, &list);
    VEC_EACH (gpus, &list)
        count += !*type || strcaseeq(gpus->type, type) ? MIN(gpus->count, UINT16_MAX) : 0;
    return count;
}

const char *slurm_gres_used(const struct slurm_view *view, const struct slurm_record *node)
{
    return text_or(slurm_text(node, "GresUsed"), slurm_text(&view->gres_used, slurm_text(node, "NodeName")));
}
