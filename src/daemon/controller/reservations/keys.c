#include "daemon/controller/reservations/keys.h"

#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/model/request.h"

/* As in Slurm, one with no end lasts a year. */
enum { ENDLESS_MIN = 365 * 24 * 60, DEFAULT_PURGE_S = 300 };

#define LATEST_TIME (INT64_C(1) << 40)

static bool refuse_value(struct draft *draft, const struct reservation_key *entry, const char *hint)
{
    error_set(draft->err, "%s=%s is not valid", entry->key, entry->value);
    error_hint(draft->err, "%s", hint);
    return false;
}

static bool check_known(struct draft *draft, char **field, const char *name)
{
    const struct controller *controller = draft->controller;
    const struct tree *tree = &controller->policy->tree;
    Reservation *next = draft->next;
    if (tree->record->in_use && field == &next->accounts && !tree_account(tree, name))
        return FAIL(draft->err, "There is no account %s", name);
    if (tree->record->in_use && field == &next->qos && !tree_qos(tree, name))
        return FAIL(draft->err, "There is no QOS %s", name);
    if (field == &next->allowed_partitions && !cluster_find_partition(controller->cluster, name))
        return REFUSE(draft->err, ERR_INVALID_PARTITION, "there is no partition %s", name);
    if (field == &next->users && !controller->cluster->emulated && !parse_u32(name, &(uint32_t){0}) &&
        !user_cache_find_uid(controller->users, name, &(uid_t){0}))
        return FAIL_HINTED(draft->err, "Invalid user id", "this machine has no user %s", name);
    return true;
}

/* The name's own sign, or else the key's; or 0. */
static char sign_of(const struct reservation_key *entry, const char *name)
{
    return (char)(*name == '+' || *name == '-' ? *name : entry->sign);
}

/* `names` has them in order, with those that have been taken out since. */
struct people {
    struct words names;
    struct map listed;
    bool denies; /* each name has a - */
};

static void people_done(struct people *people)
{
    words_done(&people->names);
    map_done(&people->listed);
}

static bool change_people(struct draft *draft, const struct reservation_key *entry, char **field, const char *word,
                          struct people *people)
{
    char sign = sign_of(entry, word);
    const char *bare = word + strspn(word, "+-");
    const char *name = arena_printf(&draft->arena, "%s%s", people->denies ? "-" : "", bare);
    if (!*bare || (people->denies && (!sign || field == &draft->next->groups)))
        return refuse_value(draft, entry, "name either those who may use it, or with a - each of those who may not");
    if ((sign == '-') != people->denies)
        return map_take(&people->listed, name, strlen(name)) ||
               refuse_value(draft, entry, arena_printf(&draft->arena, "its list has no %s to take out", name));
    VEC_PUSH(&people->names, name);
    map_put_text(&people->listed, name, people);
    return check_known(draft, field, bare);
}

/* A list has either those who may use it, or with a - each of those who may not. Names with no sign replace it.
 * Otherwise + lets one in and - shuts one out, whichever kind of list it is. */
static bool set_people(struct draft *draft, const struct reservation_key *entry, char **field)
{
    SCOPED(words, given);
    SCOPED(people, people);
    SCOPED(buf, list);
    text_split(&draft->arena, entry->value, ", ", &given);
    char first_sign = sign_of(entry, given.count ? given.items[0] : "");
    text_split(&draft->arena, first_sign ? *field : "", ",", &people.names);
    people.denies = people.names.count ? **field == '-' : first_sign == '-';
    VEC_EACH (name, &people.names)
        map_put_text(&people.listed, *name, &people);

    VEC_EACH (word, &given)
        if (!change_people(draft, entry, field, *word, &people))
            return false;

    VEC_EACH (name, &people.names) {
        if (map_take(&people.listed, *name, strlen(*name))) {
            buf_separate(&list, ",");
            buf_puts(&list, *name);
        }
    }
    record_set_text(field, buf_text(&list));
    return true;
}

static bool set_span(struct draft *draft, const struct reservation_key *entry, const char *text, uint32_t *span_s)
{
    uint32_t seconds;
    if (!parse_seconds(text, &seconds) || seconds == UNLIMITED)
        return refuse_value(draft, entry, "write a time as minutes, MM:SS, HH:MM:SS or D-HH:MM");
    *span_s = seconds;
    return true;
}

/* A word may be cut short for as long as it stands for one flag. */
static uint32_t find_flag(const char *word)
{
    const struct keyword *exact = keyword_find(&reservation_flag_words, word);
    uint32_t flags = 0;
    for (size_t i = 0; !exact && i < reservation_flag_words.count; i++)
        if (text_abbreviates(word, reservation_flag_words.rows[i].name, 1))
            flags |= reservation_flag_words.rows[i].value;
    if (exact)
        return exact->value;
    return __builtin_popcount(flags) == 1 ? flags : 0;
}

static bool set_flag(struct draft *draft, const struct reservation_key *entry, const char *word)
{
    const char *name = word + (*word == '-' || *word == '+'), *equals = strchr(name, '=');
    uint32_t flag = find_flag(arena_copy(&draft->arena, name, strcspn(name, "=")));
    if (!flag || (equals && flag != RESERVATION_PURGE_COMP)) {
        error_set(draft->err, "Error parsing flags %s.  No reservation %s.", entry->value,
                  draft->old ? "update" : "created");
        error_hint(draft->err, "the flags are %s", flags_text(&draft->arena, &reservation_flag_words, UINT32_MAX));
        return false;
    }
    if (*word == '-' || entry->sign == '-') {
        draft->next->flags &= ~flag;
        return true;
    }
    draft->next->flags |= flag;
    if (flag != RESERVATION_PURGE_COMP)
        return true;
    draft->next->last_used = now_s(draft->controller);
    draft->next->purge_s = DEFAULT_PURGE_S;
    return !equals || set_span(draft, entry, equals + 1, &draft->next->purge_s);
}

static bool set_flags(struct draft *draft, const struct reservation_key *entry)
{
    SCOPED(words, given);
    text_split(&draft->arena, entry->value, ", ", &given);
    VEC_EACH (word, &given)
        if (!set_flag(draft, entry, *word))
            return false;
    return true;
}

static bool add_or_take_nodes(struct draft *draft, char sign, const char *list)
{
    SCOPED(words, named);
    SCOPED(map, gone);
    if (!hostlist_expand(&draft->arena, list, &named, draft->err))
        return false;
    VEC_EACH (name, &named) {
        if (cluster_find_node(draft->controller->cluster, *name) < 0)
            return REFUSE(draft->err, ERR_INVALID_NODE_NAME, "there is no node %s", *name);
        if (sign == '-')
            map_put_text(&gone, *name, draft);
        else
            VEC_PUSH(&draft->nodes, *name);
    }
    size_t kept = 0;
    VEC_EACH (name, &draft->nodes)
        if (!map_get_text(&gone, *name))
            draft->nodes.items[kept++] = *name;
    draft->nodes.count = kept;
    return true;
}

/* "Nodes=+a,-b[1-2]" adds some and takes others away, and "Nodes=" has as many as before chosen afresh. */
static bool set_nodes(struct draft *draft, const struct reservation_key *entry)
{
    const Reservation *next = draft->next;
    const char *at = entry->value;
    if (!*at && !entry->sign && draft->old) {
        draft->node_count = draft->node_count ? draft->node_count : (uint32_t)next->n_node_allocs;
        return true;
    }
    bool is_change = entry->sign || *at == '+' || *at == '-';
    for (size_t i = 0; is_change && !draft->names_nodes && i < next->n_node_allocs; i++)
        if (cluster_find_node(draft->controller->cluster, next->node_allocs[i]->node) >= 0)
            VEC_PUSH(&draft->nodes, arena_strdup(&draft->arena, next->node_allocs[i]->node));
    draft->names_nodes = true;
    draft->all_nodes = strcaseeq(at, "ALL");
    for (char sign = entry->sign; *at && !draft->all_nodes; scan_byte(&at, ',')) {
        if (*at == '+' || *at == '-')
            sign = *at++;
        size_t size = 0;
        while (at[size] && !(at[size] == ',' && (at[size + 1] == '+' || at[size + 1] == '-')))
            size++;
        if (!add_or_take_nodes(draft, sign, arena_copy(&draft->arena, at, size)))
            return false;
        at += size;
    }
    return true;
}

static bool set_tres(struct draft *draft, const struct reservation_key *entry)
{
    SCOPED(tres_list, list);
    SCOPED(buf, licenses);
    if (!tres_parse(entry->value, TRES_COUNTS, &list, draft->err))
        return false;
    VEC_EACH (tres, &list) {
        uint32_t count = (uint32_t)MIN(MAX(tres->count, 0), MAX_TASKS);
        const char *license = text_after(tres->name, "license/"), *type = text_after(tres->name, "gres/gpu");
        if (!count ||
            !(license || (type && (!*type || *type == ':') && !draft->gpus) || list_has("cpu,node", tres->name)))
            return refuse_value(draft, entry,
                                "it can hold cpu, node, license/NAME and one of gres/gpu and gres/gpu:TYPE");
        if (license)
            buf_printf(&licenses, "%s%s:%u", licenses.size ? "," : "", license, count);
        else if (type)
            draft->gpus = arena_printf(&draft->arena, "%s%s%u", type + (*type != '\0'), *type ? ":" : "", count);
        else
            *(streq(tres->name, "cpu") ? &draft->cpu_count : &draft->node_count) = count;
    }
    if (licenses.size)
        record_set_text(&draft->next->licenses, licenses.data);
    return true;
}

static bool set_duration(struct draft *draft, const struct reservation_key *entry)
{
    uint32_t minutes;
    if (!parse_minutes(entry->value, &minutes) || !minutes)
        return refuse_value(draft, entry, "write minutes, HH:MM:SS, D-HH:MM or UNLIMITED");
    minutes = minutes == UNLIMITED ? ENDLESS_MIN : minutes;
    draft->gives_end = false;
    if (entry->sign && draft->next->length_s)
        draft->minutes =
            (uint32_t)MAX(draft->next->length_s / 60 + (entry->sign == '-' ? -1 : 1) * (int64_t)minutes, 1);
    else if (entry->sign)
        draft->next->end_time += (entry->sign == '-' ? -60 : 60) * (int64_t)minutes;
    else
        draft->minutes = minutes;
    return true;
}

static bool set_time(struct draft *draft, const struct reservation_key *entry, bool of_start)
{
    uint64_t time;
    const char *at = entry->value;
    Reservation *next = draft->next;
    if (!scan_number(&at, LATEST_TIME, &time) || *at || !time)
        return refuse_value(draft, entry, "write a time such as now+1hour or 2026-01-02T15:00");
    if (of_start && draft->old && draft->old->start_time <= now_s(draft->controller))
        return FAIL_HINTED(draft->err, "Reservation already started", "its start cannot be moved");
    *(of_start ? &draft->gives_start : &draft->gives_end) = true;
    if (of_start && draft->old && next->end_time == draft->old->end_time)
        next->end_time += (int64_t)time - next->start_time;
    *(of_start ? &next->start_time : &next->end_time) = (int64_t)time;
    return true;
}

static bool set_count(struct draft *draft, const struct reservation_key *entry, uint32_t *count)
{
    uint64_t value;
    bool ok = parse_count(entry->value, &value) && value && value <= MAX_TASKS;
    *count = ok ? (uint32_t)value : 0;
    return ok || refuse_value(draft, entry, "write one number above 0");
}

static bool is(const struct reservation_key *entry, const char *full, size_t shortest)
{
    return text_abbreviates(entry->key, full, shortest);
}

bool reservation_key_is_name(const struct reservation_key *entry)
{
    return is(entry, "ReservationName", 1) || is(entry, "Name", 2);
}

static const struct text_key {
    const char *name;
    size_t shortest, offset;
    bool names_people;
} text_keys[] = {
    {"Users", 1, offsetof(Reservation, users), true},
    {"Groups", 1, offsetof(Reservation, groups), true},
    {"Accounts", 1, offsetof(Reservation, accounts), true},
    {"QOS", 1, offsetof(Reservation, qos), true},
    {"AllowedPartitions", 2, offsetof(Reservation, allowed_partitions), true},
    {"ReservationName", 1, offsetof(Reservation, name)},
    {"Name", 2, offsetof(Reservation, name)},
    {"Licenses", 1, offsetof(Reservation, licenses)},
    {"PartitionName", 1, offsetof(Reservation, partition)},
    {"Features", 2, offsetof(Reservation, features)},
    {"Comment", 3, offsetof(Reservation, comment)},
};

bool draft_set(struct draft *draft, const struct reservation_key *entry)
{
    const struct text_key *key = NULL;
    for (size_t i = 0; i < COUNT(text_keys) && !key; i++)
        key = is(entry, text_keys[i].name, text_keys[i].shortest) ? &text_keys[i] : NULL;
    char **text = (char **)((char *)draft->next + (key ? key->offset : 0));
    if (key && key->names_people)
        return set_people(draft, entry, text);
    if (is(entry, "Flags", 2))
        return set_flags(draft, entry);
    if (is(entry, "Nodes", 5) || strcaseeq(entry->key, "Node"))
        return set_nodes(draft, entry);
    if (is(entry, "Duration", 1))
        return set_duration(draft, entry);
    if (entry->sign)
        return FAIL(draft->err, "%s takes =, and not %c=", entry->key, entry->sign);
    if (key) {
        record_set_text(text, entry->value);
        return true;
    }
    if (is(entry, "StartTime", 1) || is(entry, "EndTime", 1))
        return set_time(draft, entry, is(entry, "StartTime", 1));
    if (is(entry, "NodeCnt", 5) || is(entry, "NodeCount", 5))
        return set_count(draft, entry, &draft->node_count);
    if (is(entry, "CoreCnt", 5) || is(entry, "CoreCount", 5))
        return set_count(draft, entry, &draft->core_count);
    if (is(entry, "MaxStartDelay", 2))
        return set_span(draft, entry, entry->value, &draft->next->max_start_delay_s);
    if (is(entry, "BurstBuffer", 2))
        return FAIL(draft->err, "Berth does not support burst buffers");
    draft->counts_per_node |= is(entry, "TRESPerNode", 5);
    return is(entry, "TRESPerNode", 4) ? set_tres(draft, entry)
                                       : FAIL(draft->err, "Unknown option %s=%s", entry->key, entry->value);
}

struct reservation_key reservation_key_of(struct arena *arena, const Setting *setting)
{
    size_t size = strlen(setting->key);
    bool has_sign = size && strchr("+-", setting->key[size - 1]);
    return (struct reservation_key){arena_copy(arena, setting->key, size - has_sign), setting->value,
                                    (char)(has_sign ? setting->key[size - 1] : 0)};
}
