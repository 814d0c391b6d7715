#include "lib/conf/partition_changes.h"

#include "lib/base/hostlist.h"
#include "lib/conf/slurm_conf/nodes.h"
#include "lib/conf/syntax/partition_keys.h"
#include "lib/model/record.h"

struct spelling {
    struct cluster *cluster;
    const struct partition *partition; /* or NULL */
    Amendment *result;
    struct arena *arena;
    struct error *err;
};

static void add(const struct spelling *spelling, const char *key, const char *value)
{
    Setting *setting = record_new(&setting__descriptor);
    record_set_text(&setting->key, key);
    record_set_text(&setting->value, value);
    RECORD_APPEND(spelling->result, settings, setting);
}

/* The key that all those which start so begin with, as "Default" for "defa"; or else the word itself. */
static const char *find_key(const char *word)
{
    const struct key *end = partition_keys.rows + partition_keys.count;
    const char *shortest = NULL;
    for (const struct key *key = partition_keys.rows; key < end; key++)
        if (text_abbreviates(word, key->name, 1) && (!shortest || strlen(key->name) < strlen(shortest)))
            shortest = key->name;
    for (const struct key *key = partition_keys.rows; shortest && key < end; key++)
        if (text_abbreviates(word, key->name, 1) && !text_after(key->name, shortest))
            return word;
    return shortest ? shortest : word;
}

/* The value of a list so far, by this change or else by the partition. */
static const char *present_value(const struct spelling *spelling, const char *key)
{
    for (size_t i = spelling->result->n_settings; i--;)
        if (streq(spelling->result->settings[i]->key, key))
            return spelling->result->settings[i]->value;
    const struct origin *origin = spelling->partition ? origin_find(spelling->partition->origins, key) : NULL;
    return origin ? origin->text : "";
}

static bool mark_nodes(const struct spelling *spelling, const char *list, bool is_in, bool *marks)
{
    SCOPED(problems, problems);
    SCOPED(numbers, indexes);
    struct loader loader = loader_begin(spelling->cluster, NULL, &problems);
    loader.arena = spelling->arena;
    nodes_resolve(&loader, &(struct origin){.key = "Nodes", .text = list, .at.file = "scontrol"}, &indexes);
    if (problems.errors)
        return REFUSE(spelling->err, ERR_INVALID_NODE_NAME, "%s", problems.list.items[0].text);
    VEC_EACH (index, &indexes)
        marks[*index] = is_in;
    return true;
}

/* Up to the next entry that has a sign of its own. */
static size_t signed_part_size(const char *list)
{
    size_t size = 0;
    while (list[size] && !(list[size] == ',' && (list[size + 1] == '+' || list[size + 1] == '-')))
        size++;
    return size;
}

static bool change_nodes(const struct spelling *spelling, char sign, const char *value)
{
    const struct cluster *cluster = spelling->cluster;
    bool *marks = ARENA_NEW(spelling->arena, bool, cluster->nodes.count + 1);
    if (!sign && *value != '+' && *value != '-') {
        add(spelling, "Nodes", value);
        return mark_nodes(spelling, value, true, marks);
    }
    if (!mark_nodes(spelling, present_value(spelling, "Nodes"), true, marks))
        return false;
    for (const char *at = value; *at; scan_byte(&at, ',')) {
        if (*at == '+' || *at == '-')
            sign = *at++;
        size_t size = signed_part_size(at);
        if (!mark_nodes(spelling, arena_copy(spelling->arena, at, size), sign == '+', marks))
            return false;
        at += size;
    }
    SCOPED(words, names);
    SCOPED(buf, list);
    for (size_t i = 0; i < cluster->nodes.count; i++)
        if (marks[i])
            VEC_PUSH(&names, cluster->nodes.items[i].name);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    add(spelling, "Nodes", buf_text(&list));
    return true;
}

static bool change_list(const struct spelling *spelling, const char *key, char sign, const char *value)
{
    SCOPED(words, entries);
    SCOPED(buf, list);
    const char *present = present_value(spelling, key);
    bool allows = text_after(key, "Allow") != NULL;
    bool allows_all = allows && (!*present || strcaseeq(present, "ALL"));
    if (sign == '-' && allows_all)
        return FAIL(spelling->err, "%s is ALL, from which nothing can be taken", key);
    if (!sign)
        buf_puts(&list, value);
    else if (!allows_all)
        buf_puts(&list, present);
    text_split(spelling->arena, sign ? value : "", ",", &entries);
    VEC_EACH (entry, &entries)
        list_change(&list, arena_printf(spelling->arena, "%c%s", sign, *entry));
    if (sign == '-' && allows && !list.size)
        return FAIL_HINTED(spelling->err, "The last name cannot be taken from a list of those allowed",
                           "an empty %s lets everyone in; use State=DRAIN to let nobody in", key);
    add(spelling, key, text_or(buf_text(&list), allows ? "ALL" : ""));
    return true;
}

/* The list replaces both defaults. */
static bool change_job_defaults(const struct spelling *spelling, const char *value)
{
    SCOPED(words, entries);
    const char *cpus = "0", *memory = "0";
    text_split(spelling->arena, value, ",", &entries);
    VEC_EACH (entry, &entries) {
        if (text_after(*entry, "DefCpuPerGPU="))
            cpus = text_after(*entry, "DefCpuPerGPU=");
        else if (text_after(*entry, "DefMemPerGPU="))
            memory = text_after(*entry, "DefMemPerGPU=");
        else
            return FAIL_HINTED(spelling->err, "Invalid JobDefaults specification",
                               "write DefCpuPerGPU=COUNT,DefMemPerGPU=SIZE");
    }
    add(spelling, "DefCpuPerGPU", cpus);
    add(spelling, "DefMemPerGPU", memory);
    return true;
}

static bool spell_out(const struct spelling *spelling, const Setting *setting)
{
    size_t size = strlen(setting->key);
    char sign = 0;
    if (size && strchr("+-", setting->key[size - 1]))
        sign = setting->key[--size];
    const char *key = find_key(arena_copy(spelling->arena, setting->key, size));
    if (streq(key, "Nodes"))
        return change_nodes(spelling, sign, setting->value);
    if (text_after(key, "Allow") || text_after(key, "Deny"))
        return change_list(spelling, key, sign, setting->value);
    if (sign)
        return FAIL(spelling->err, "%s takes =, and not %c=", key, sign);
    if (streq(key, "PartitionName"))
        return FAIL(spelling->err, "A partition cannot be given another name");
    if (text_abbreviates(key, "JobDefaults", 4))
        return change_job_defaults(spelling, setting->value);
    bool clears = streq(key, "Alternate") && strcaseeq(setting->value, "NONE");
    add(spelling, key, clears ? "" : setting->value);
    return true;
}

Amendment *partition_change_spell_out(struct cluster *cluster, const struct partition *partition,
                                      const Amendment *typed, struct error *err)
{
    SCOPED(arena, arena);
    struct spelling spelling = {cluster, partition, record_new(&amendment__descriptor), &arena, err};
    record_set_text(&spelling.result->name, typed->name);
    spelling.result->verb = typed->verb;
    for (size_t i = 0; i < typed->n_settings; i++) {
        if (!spell_out(&spelling, typed->settings[i])) {
            record_free(spelling.result);
            return NULL;
        }
    }
    return spelling.result;
}
