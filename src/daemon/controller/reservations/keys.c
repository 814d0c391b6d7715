#include "daemon/controller/reservations/keys.h"

#include "lib/base/hostlist.h"
#include "lib/model/request.h"

/* As in Slurm, one with no end lasts a year. */
enum { ENDLESS_MIN = 365 * 24 * 60 };

#define LATEST_TIME (INT64_C(1) << 40)

static bool refuse_value(struct draft *draft, const struct reservation_key *entry, const char *hint)
{
    error_set(draft->err, "%s=%s is not valid", entry->key, entry->value);
    error_hint(draft->err, "%s", hint);
    return false;
}

static void change_list(struct draft *draft, char **field, char sign, const struct words *names)
{
    SCOPED(words, old);
    SCOPED(buf, list);
    SCOPED(buf, named);
    text_join(&named, names->items, names->count, ",");
    text_split(&draft->arena, sign ? *field : "", ",", &old);
    VEC_EACH (name, &old)
        if (!list_has(buf_text(&named), *name))
            buf_printf(&list, "%s%s", list.size ? "," : "", *name);
    if (sign != '-' && named.size)
        buf_printf(&list, "%s%s", list.size ? "," : "", named.data);
    record_set_text(field, buf_text(&list));
}

static bool set_people(struct draft *draft, const struct reservation_key *entry, char **field)
{
    SCOPED(words, names);
    const struct tree *tree = &draft->controller->policy->tree;
    Reservation *next = draft->next;
    text_split(&draft->arena, entry->value, ", ", &names);
    VEC_EACH (name, &names) {
        const char *bare = *name + (**name == '-');
        if (tree->record->in_use && entry->sign != '-' &&
            ((field == &next->accounts && !tree_account(tree, bare)) || (field == &next->qos && !tree_qos(tree, bare))))
            return FAIL(draft->err, "There is no %s %s", field == &next->qos ? "QOS" : "account", bare);
        if (field == &next->users && entry->sign != '-' && !draft->controller->cluster->emulated &&
            !parse_u32(bare, &(uint32_t){0}) && !user_cache_find_uid(draft->controller->users, bare, &(uid_t){0}))
            return FAIL_HINTED(draft->err, "Invalid user id", "this machine has no user %s", bare);
    }
    change_list(draft, field, entry->sign, &names);
    names.count = 0;
    text_split(&draft->arena, *field, ",", &names);
    VEC_EACH (name, &names)
        if ((**name == '-') != (**field == '-') || (**name == '-' && field == &next->groups))
            return refuse_value(draft, entry,
                                "name either those who may use it, or with a - each of those who may not");
    return true;
}

static bool set_flags(struct draft *draft, const struct reservation_key *entry)
{
    SCOPED(words, given);
    text_split(&draft->arena, entry->value, ", ", &given);
    VEC_EACH (word, &given) {
        const char *name = *word + (**word == '-' || **word == '+');
        const struct keyword *flag = keyword_find(&reservation_flag_words, name);
        if (!flag) {
            error_set(draft->err, "Berth does not have the reservation flag %s", name);
            error_hint(draft->err, "it has %s", flags_text(&draft->arena, &reservation_flag_words, UINT32_MAX));
            return false;
        }
        if (**word == '-' || entry->sign == '-')
            draft->next->flags &= ~flag->value;
        else
            draft->next->flags |= flag->value;
    }
    return true;
}

static bool set_nodes(struct draft *draft, const struct reservation_key *entry)
{
    SCOPED(words, named);
    SCOPED(buf, gone);
    draft->names_nodes = true;
    draft->all_nodes = strcaseeq(entry->value, "ALL");
    if (!draft->all_nodes && !hostlist_expand(&draft->arena, entry->value, &named, draft->err))
        return false;
    VEC_EACH (name, &named)
        if (cluster_find_node(draft->controller->cluster, *name) < 0)
            return REFUSE(draft->err, ERR_INVALID_NODE_NAME, "there is no node %s", *name);
    text_join(&gone, named.items, named.count, ",");
    for (size_t i = 0; entry->sign && i < draft->next->n_node_allocs; i++)
        if (!list_has(buf_text(&gone), draft->next->node_allocs[i]->node))
            VEC_PUSH(&draft->nodes, arena_strdup(&draft->arena, draft->next->node_allocs[i]->node));
    for (size_t i = 0; entry->sign != '-' && i < named.count; i++)
        VEC_PUSH(&draft->nodes, named.items[i]);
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
    if (entry->sign)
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
        return FAIL_HINTED(draft->err, "Invalid time specified",
                           "the reservation has begun, so its start cannot be moved");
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
    {"Users", 1, offsetof(Reservation, users), true},       {"Groups", 1, offsetof(Reservation, groups), true},
    {"Accounts", 1, offsetof(Reservation, accounts), true}, {"QOS", 1, offsetof(Reservation, qos), true},
    {"ReservationName", 1, offsetof(Reservation, name)},    {"Name", 2, offsetof(Reservation, name)},
    {"Licenses", 1, offsetof(Reservation, licenses)},       {"PartitionName", 1, offsetof(Reservation, partition)},
    {"Features", 2, offsetof(Reservation, features)},       {"Comment", 3, offsetof(Reservation, comment)},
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
    return is(entry, "TRES", 4) ? set_tres(draft, entry)
                                : FAIL(draft->err, "Unknown option %s=%s", entry->key, entry->value);
}

struct reservation_key reservation_key_of(struct arena *arena, const Setting *setting)
{
    size_t size = strlen(setting->key);
    bool has_sign = size && strchr("+-", setting->key[size - 1]);
    return (struct reservation_key){arena_copy(arena, setting->key, size - has_sign), setting->value,
                                    (char)(has_sign ? setting->key[size - 1] : 0)};
}
