#include "lib/policy/sacctmgr/edit_values.h"

#include <assert.h>

#include "lib/base/bits.h"
#include "lib/model/record.h"
#include "lib/policy/meter.h"

static void change_list(char **field, const char *changes)
{
    SCOPED(buf, list);
    buf_puts(&list, *field);
    list_change(&list, changes);
    record_set_text(field, buf_text(&list));
}

/* The limits of an association or of a QOS. */
struct record_limits {
    Limit ***items;
    size_t *count;
};

static void put_limit(struct record_limits limits, Limit__Kind kind, const char *tres, double most)
{
    size_t at = 0;
    while (at < *limits.count && ((*limits.items)[at]->kind != kind || !streq((*limits.items)[at]->tres, tres)))
        at++;
    if (at < *limits.count) {
        record_free((*limits.items)[at]);
        (*limits.items)[at] = (*limits.items)[--*limits.count];
    }
    if (most < 0)
        return;
    Limit *limit = record_new(&limit__descriptor);
    limit->kind = kind;
    limit->most = (uint64_t)most;
    record_set_text(&limit->tres, tres);
    *limits.items = xrealloc(*limits.items, (*limits.count + 1) * sizeof(Limit *));
    (*limits.items)[(*limits.count)++] = limit;
}

/* A misspelt GPU type would otherwise limit nothing, and in silence. */
static bool check_resource(const struct assignment *edit, const char *name)
{
    const struct cluster *cluster = edit->editor->cluster;
    const char *license = text_after(name, "license/");
    SCOPED(tres_list, there);
    SCOPED(buf, names);
    VEC_EACH (node, &cluster->nodes)
        tres_add_node(&there, cluster, node);
    VEC_EACH (type, &cluster->gpu_types)
        tres_add_named(&there, "gres", "gpu", *type, 1);
    if (!strchr(name, '/') || streq(name, "fs/disk") || tres_get(&there, name) != 0)
        return true;
    if (license && cluster_find_license(cluster, license) >= 0)
        return true;
    if (list_has_ignoring_case(cluster->settings.tracked_tres, name))
        return true;
    VEC_EACH (tres, &there)
        buf_printf(&names, "%s%s", names.size ? ", " : "", tres->name);
    error_set(edit->err, "no TRES known by type %s", name);
    error_hint(edit->err, "this cluster has %s; to limit one that it lacks, add that to AccountingStorageTRES",
               buf_text(&names));
    return false;
}

/* "cpu=4", or "cpu+=4" and "cpu-=4" to change what is there. */
static bool set_resource(const struct assignment *edit, struct record_limits limits, const char *entry)
{
    SCOPED(tres_list, list);
    Limit__Kind kind = edit->limit->kind;
    const char *equals = strchrnul(entry, '=');
    char sign = edit->sign;
    if (*equals && equals > entry && strchr("+-", equals[-1])) {
        sign = equals[-1];
        entry = arena_printf(&edit->editor->arena, "%.*s%s", (int)(equals - 1 - entry), entry, equals);
    }
    if (!tres_parse(entry, TRES_COUNTS, &list, edit->err))
        return false;
    VEC_EACH (tres, &list) {
        const Limit *old = limit_find(*limits.items, *limits.count, kind, tres->name);
        double most = old && sign ? (double)old->most : 0;
        if (tres->count >= 0 && !check_resource(edit, tres->name))
            return false;
        put_limit(limits, kind, tres->name, sign == '-' ? MAX(0, most - tres->count) : most + tres->count);
    }
    return true;
}

static bool set_resources(const struct assignment *edit, struct record_limits limits)
{
    SCOPED(words, entries);
    if (edit->limit->tres)
        return set_resource(edit, limits, arena_printf(&edit->editor->arena, "%s=%s", edit->limit->tres, edit->value));
    if (assignment_clears(edit)) {
        for (size_t i = *limits.count; i--;)
            if ((*limits.items)[i]->kind == edit->limit->kind)
                put_limit(limits, edit->limit->kind, (*limits.items)[i]->tres, -1);
        return true;
    }
    text_split(&edit->editor->arena, edit->value, ", ", &entries);
    VEC_EACH (entry, &entries)
        if (!set_resource(edit, limits, *entry))
            return false;
    return true;
}

static bool set_limit(const struct assignment *edit, struct record_limits limits)
{
    assert(edit->key == EDIT_LIMIT);
    Limit__Kind kind = edit->limit->kind;
    uint32_t most = UNLIMITED;
    if (limit_kinds[kind].measure == MEASURE_UNUSED)
        assignment_warn(edit, "is kept, but Berth does not act on it", edit->name);
    else if (!edit->editor->cluster->settings.enforce.limits && !assignment_clears(edit))
        assignment_warn(edit, "are not enforced until slurm.conf has AccountingStorageEnforce=limits", "Limits");
    if (limit_names_tres(kind))
        return set_resources(edit, limits);
    if (limit_kinds[kind].measure != MEASURE_WALL) {
        if (!assignment_read_number(edit, UNLIMITED, &most))
            return false;
    } else if (!assignment_clears(edit) && !parse_minutes(edit->value, &most)) {
        return assignment_refuse(edit, "minutes, HH:MM:SS or D-HH:MM:SS, or -1");
    }
    put_limit(limits, kind, "", most == UNLIMITED ? -1 : (double)most);
    return true;
}

/* So that a dump which has the key still loads. */
static bool pass_over(const struct assignment *edit)
{
    assignment_warn(edit, "is not kept, since Berth does not act on it", edit->name);
    return true;
}

static bool reset_usage(const struct assignment *edit, bool of_qos, uint32_t id)
{
    VEC_PUSH(&edit->editor->resets, arena_strdup(&edit->editor->arena, meter_name(of_qos, id).text));
    if (edit->editor->level == PERSON__LEVEL__Administrator && streq(edit->value, "0"))
        return true;
    return assignment_refuse(edit, "0, which only an administrator can set");
}

/* A list of its own is changed in place; otherwise the changes are kept, to apply to whatever the parent has. */
static bool set_qos_list(const struct assignment *edit, Association *association)
{
    const char *changes = assignment_signed_list(edit);
    SCOPED(words, entries);
    SCOPED(buf, kept);
    if (!*changes || !strchr("+-", *changes) || (*association->qos && !strchr("+-", *association->qos))) {
        change_list(&association->qos, changes);
        return true;
    }
    text_split(&edit->editor->arena, arena_printf(&edit->editor->arena, "%s,%s", association->qos, changes), ",",
               &entries);
    VEC_EACH (entry, &entries) {
        bool replaced = false;
        for (const char **later = entry + 1; later < entries.items + entries.count; later++)
            if (streq(*entry + 1, *later + 1))
                replaced = true;
        if (!strchr("+-", **entry))
            return assignment_refuse(edit, "a list of QOS, or changes to it that each start with + or -");
        if (!replaced)
            buf_printf(&kept, "%s%s", kept.size ? "," : "", *entry);
    }
    record_set_text(&association->qos, buf_text(&kept));
    return true;
}

static bool set_account_flags(const struct assignment *edit, Association *account)
{
    enum { USERS_ARE_COORDS = 1, NO_USERS_ARE_COORDS = 2 };
    const struct keywords words =
        KEYWORDS({"UsersAreCoords", USERS_ARE_COORDS}, {"NoUsersAreCoords", NO_USERS_ARE_COORDS}, {"None", 0});
    uint32_t flags = account->users_coordinate ? USERS_ARE_COORDS : 0;
    if (!*account->parent && streq(account->account, ROOT) && !strcasestr(edit->value, "Coords"))
        return pass_over(edit); /* a cluster's, in a dump */
    if (!assignment_set_flags(edit, &words, &flags))
        return false;
    account->users_coordinate = flags == USERS_ARE_COORDS;
    return true;
}

bool edit_association(const struct assignment *edit, Association *association)
{
    switch (edit->key) {
    case EDIT_SHARES:
        association->shares = SHARES_OF_PARENT;
        return strcaseeq(edit->value, "parent") || assignment_read_number(edit, 1, &association->shares);
    case EDIT_PRIORITY:
        association->ranking_case =
            assignment_clears(edit) ? ASSOCIATION__RANKING__NOT_SET : ASSOCIATION__RANKING_PRIORITY;
        return assignment_read_number(edit, 0, &association->priority);
    case EDIT_QOS:
        return set_qos_list(edit, association);
    case EDIT_DEFAULT_QOS:
        return assignment_set_text(edit, &association->default_qos, true);
    case EDIT_COMMENT:
        return assignment_set_text(edit, &association->comment, true);
    case EDIT_RAW_USAGE:
        return reset_usage(edit, false, association->id);
    case EDIT_DESCRIPTION:
        return assignment_set_text(edit, &association->description, true);
    case EDIT_ORGANIZATION:
        return assignment_set_text(edit, &association->organization, true);
    case EDIT_PARENT:
        return assignment_set_text(edit, &association->parent, true);
    case EDIT_FLAGS:
        return set_account_flags(edit, association);
    case EDIT_PASSED_OVER:
        return pass_over(edit);
    default:
        return set_limit(edit, (struct record_limits){&association->limits, &association->n_limits});
    }
}

static bool set_level(const struct assignment *edit, Person *person)
{
    Person__Level level;
    if (text_abbreviates(edit->value, "Operator", 1))
        level = PERSON__LEVEL__Operator;
    else if (text_abbreviates(edit->value, "Administrator", 1) || strcaseeq(edit->value, "SuperUser"))
        level = PERSON__LEVEL__Administrator;
    else
        level = PERSON__LEVEL__None;
    if (!level && !text_abbreviates(edit->value, "None", 1))
        return assignment_refuse(edit, "None, Operator or Admin");
    if (level != person->level && edit->editor->level != PERSON__LEVEL__Administrator)
        return REFUSE(edit->err, ERR_ACCESS_DENIED, "only an administrator can set AdminLevel");
    person->level = level;
    return true;
}

/* The first that a user is given becomes their default, and the default is always among them. */
static bool set_wckeys(const struct assignment *edit, Person *person)
{
    enum { LONGEST_LIST = 65536 };
    struct assignment adding = *edit;
    SCOPED(words, keys);
    if (!adding.sign)
        adding.sign = '+';
    const char *changes = assignment_signed_list(&adding);
    text_split(&edit->editor->arena, changes, ",", &keys);
    VEC_EACH (key, &keys)
        if (!edit_check_name("a WCKey", *key + 1, edit->err))
            return false;
    if (keys.count)
        change_list(&person->wckeys, changes);
    if (edit->key == EDIT_DEFAULT_WCKEY || (!*person->default_wckey && adding.sign == '+'))
        record_set_text(&person->default_wckey, keys.count ? keys.items[0] + 1 : "");
    if (adding.sign == '-' && !list_has(person->wckeys, person->default_wckey))
        record_set_text(&person->default_wckey, "");
    return strlen(person->wckeys) <= LONGEST_LIST || assignment_refuse(edit, "fewer keys");
}

bool edit_person(const struct assignment *edit, Person *person)
{
    switch (edit->key) {
    case EDIT_DEFAULT_ACCOUNT:
        return assignment_set_text(edit, &person->default_account, true);
    case EDIT_DEFAULT_WCKEY:
    case EDIT_WCKEYS:
        return set_wckeys(edit, person);
    case EDIT_ADMIN_LEVEL:
        return set_level(edit, person);
    case EDIT_COORDINATOR:
        if (!edit->editor->level)
            return REFUSE(edit->err, ERR_ACCESS_DENIED, "only an operator can set Coordinator; use `add coordinator`");
        change_list(&person->coordinates, assignment_signed_list(edit));
        return true;
    default:
        assert(edit->key == EDIT_NEW_NAME);
        return true;
    }
}

static bool set_qos_flags(const struct assignment *edit, Qos *qos)
{
    if (!assignment_set_flags(edit, &qos_flag_words, &qos->flags))
        return false;
    EACH_BIT (bit, qos->flags & (QOS_ENFORCE_USAGE_THRESHOLD | QOS_USAGE_FACTOR_SAFE))
        assignment_warn(edit, "is kept, but Berth does not act on it", keyword_name(&qos_flag_words, 1U << bit));
    return true;
}

static bool set_preempt_mode(const struct assignment *edit, Qos *qos)
{
    enum preempt_mode mode;
    if (assignment_clears(edit) || !*edit->value || list_has_ignoring_case("cluster,off", edit->value)) {
        record_set_text(&qos->preempt_mode, "");
        return true;
    }
    if (!preempt_mode_parse(edit->value, &mode))
        return assignment_refuse(edit, "cancel, requeue, suspend or cluster");
    return assignment_set_text(edit, &qos->preempt_mode, true);
}

/* A bare number is minutes on the command line, but Slurm's dump has seconds. */
static bool set_exemption(const struct assignment *edit, Qos *qos, bool is_loaded)
{
    qos->exemption_case = assignment_clears(edit) ? QOS__EXEMPTION__NOT_SET : QOS__EXEMPTION_EXEMPT_S;
    if (assignment_clears(edit) || (is_loaded && parse_u32(edit->value, &qos->exempt_s)))
        return true;
    return parse_seconds(edit->value, &qos->exempt_s) || assignment_refuse(edit, "minutes or HH:MM:SS, or -1");
}

bool edit_qos(const struct assignment *edit, Qos *qos, bool is_loaded)
{
    switch (edit->key) {
    case EDIT_DESCRIPTION:
        return assignment_set_text(edit, &qos->description, true);
    case EDIT_PRIORITY:
        return assignment_read_number(edit, 0, &qos->priority);
    case EDIT_FLAGS:
        return set_qos_flags(edit, qos);
    case EDIT_GRACE_TIME:
        return (strchr(edit->value, ':') && parse_seconds(edit->value, &qos->grace_s)) ||
               assignment_read_number(edit, 0, &qos->grace_s);
    case EDIT_PREEMPT:
        change_list(&qos->preempts, assignment_signed_list(edit));
        return true;
    case EDIT_PREEMPT_MODE:
        return set_preempt_mode(edit, qos);
    case EDIT_PREEMPT_EXEMPT_TIME:
        return set_exemption(edit, qos, is_loaded);
    case EDIT_USAGE_FACTOR:
        return assignment_read_factor(edit, 1, &qos->usage_factor);
    case EDIT_RAW_USAGE:
        return reset_usage(edit, true, qos->id);
    case EDIT_LIMIT_FACTOR:
        qos->scaling_case = assignment_clears(edit) ? QOS__SCALING__NOT_SET : QOS__SCALING_LIMIT_FACTOR;
        return assignment_read_factor(edit, 0, &qos->limit_factor);
    case EDIT_USAGE_THRESHOLD:
        qos->threshold_case = assignment_clears(edit) ? QOS__THRESHOLD__NOT_SET : QOS__THRESHOLD_USAGE_THRESHOLD;
        if (qos->threshold_case)
            assignment_warn(edit, "is kept, but Berth does not act on it", "UsageThreshold");
        return assignment_read_factor(edit, 0, &qos->usage_threshold);
    default:
        return set_limit(edit, (struct record_limits){&qos->limits, &qos->n_limits});
    }
}

bool edit_check_name(const char *kind, const char *name, struct error *err)
{
    enum { LONGEST = 255 };
    bool plain = *name && !strchr("+-", *name) && strlen(name) <= LONGEST;
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr(",:|='\"\x7f", *at))
            plain = false;
    if (plain)
        return true;
    error_set(err, "\"%s\" cannot be the name of %s", name, kind);
    error_hint(err,
               "a name has up to %d characters, no spaces and none of , : | = ' \", and does not start with + or -",
               LONGEST);
    return false;
}
