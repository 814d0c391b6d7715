#include "lib/policy/sacctmgr/edit_values.h"

#include "lib/base/bits.h"
#include "lib/model/record.h"
#include "lib/policy/meter.h"

/* A key, without the sign that may follow it. */
struct assignment {
    struct editor *editor;
    const char *key, *value;
    char sign;
    struct error *err;
};

static struct assignment edit_of(struct editor *editor, const Setting *setting, struct error *err)
{
    size_t size = strcspn(setting->key, "+-");
    return (struct assignment){
        .editor = editor,
        .key = arena_copy(&editor->arena, setting->key, size),
        .value = setting->value,
        .sign = setting->key[size],
        .err = err,
    };
}

static bool is(const struct assignment *edit, const char *name, size_t shortest)
{
    return text_abbreviates(edit->key, name, shortest);
}

static bool clears(const struct assignment *edit)
{
    return streq(edit->value, "-1");
}

static bool refuse(const struct assignment *edit, const char *expected)
{
    error_set(edit->err, "Bad value for %s: %s", edit->key, edit->value);
    error_hint(edit->err, "write %s", expected);
    return false;
}

static void warn(const struct assignment *edit, const char *text, const char *subject)
{
    const char *line = arena_printf(&edit->editor->arena, "%s %s\n", subject, text);
    if (!strstr(buf_text(&edit->editor->warnings), line))
        buf_puts(&edit->editor->warnings, line);
}

static bool read_number(const struct assignment *edit, uint32_t if_cleared, uint32_t *number)
{
    *number = if_cleared;
    if (clears(edit) || (!edit->sign && parse_u32(edit->value, number)))
        return true;
    return refuse(edit, "a whole number, or -1 to clear it");
}

enum { LONGEST_TEXT = 4096 };

static bool set_text(const struct assignment *edit, char **field, bool lower)
{
    char *text = arena_strdup(&edit->editor->arena, clears(edit) ? "" : edit->value);
    if (lower)
        text_lower(text);
    record_set_text(field, text);
    if (!strpbrk(text, "\n\r") && strlen(text) <= LONGEST_TEXT)
        return true;
    return refuse(edit, "one line of at most 4,096 bytes");
}

/* With the key's sign in front of each entry. */
static const char *signed_list(const struct assignment *edit)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    text_split(&edit->editor->arena, clears(edit) ? "" : edit->value, ", ", &names);
    VEC_EACH (name, &names)
        buf_printf(&list, "%s%.*s%s", list.size ? "," : "", edit->sign != 0, &edit->sign, *name);
    char *text = arena_strdup(&edit->editor->arena, buf_text(&list));
    text_lower(text);
    return text;
}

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

static bool set_resources(const struct assignment *edit, struct record_limits limits, Limit__Kind kind,
                          const char *only)
{
    SCOPED(tres_list, list);
    const char *text = only ? arena_printf(&edit->editor->arena, "%s=%s", only, edit->value) : edit->value;
    if (!only && clears(edit)) {
        for (size_t i = *limits.count; i--;)
            if ((*limits.items)[i]->kind == kind)
                put_limit(limits, kind, (*limits.items)[i]->tres, -1);
        return true;
    }
    if (!tres_parse(text, TRES_COUNTS, &list, edit->err))
        return false;
    VEC_EACH (tres, &list) {
        const Limit *old = limit_find(*limits.items, *limits.count, kind, tres->name);
        double most = old && edit->sign ? (double)old->most : 0;
        if (tres->count >= 0 && !check_resource(edit, tres->name))
            return false;
        put_limit(limits, kind, tres->name, edit->sign == '-' ? MAX(0, most - tres->count) : most + tres->count);
    }
    return true;
}

static bool set_limit(const struct assignment *edit, struct record_limits limits, bool of_qos, bool *known)
{
    Limit__Kind kind;
    const char *only;
    uint32_t most = UNLIMITED;
    if (!limit_kind_named(edit->key, &kind, &only) || (!of_qos && !limit_kinds[kind].on_others))
        return true;
    *known = true;
    if (limit_kinds[kind].measure == MEASURE_UNUSED)
        warn(edit, "is kept, but Berth does not act on it", edit->key);
    else if (!edit->editor->cluster->settings.enforce.limits && !clears(edit))
        warn(edit, "are not enforced until slurm.conf has AccountingStorageEnforce=limits", "Limits");
    if (limit_names_tres(kind))
        return set_resources(edit, limits, kind, only);
    if (limit_kinds[kind].measure != MEASURE_WALL) {
        if (!read_number(edit, UNLIMITED, &most))
            return false;
    } else if (!clears(edit) && !parse_minutes(edit->value, &most)) {
        return refuse(edit, "minutes, HH:MM:SS or D-HH:MM:SS, or -1");
    }
    put_limit(limits, kind, "", most == UNLIMITED ? -1 : (double)most);
    return true;
}

/* So that a dump which has the key still loads. */
static bool pass_over(const struct assignment *edit)
{
    warn(edit, "is not kept, since Berth does not act on it", edit->key);
    return true;
}

static bool reset_usage(const struct assignment *edit, bool of_qos, uint32_t id)
{
    VEC_PUSH(&edit->editor->resets, arena_strdup(&edit->editor->arena, meter_name(of_qos, id).text));
    if (edit->editor->level && streq(edit->value, "0"))
        return true;
    return refuse(edit, "0, which only an operator can set");
}

/* A list of its own is changed in place; otherwise the changes are kept, to apply to whatever the parent has. */
static bool set_qos_list(const struct assignment *edit, Association *association)
{
    const char *changes = signed_list(edit);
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
            return refuse(edit, "a list of QOS, or changes to it that each start with + or -");
        if (!replaced)
            buf_printf(&kept, "%s%s", kept.size ? "," : "", *entry);
    }
    record_set_text(&association->qos, buf_text(&kept));
    return true;
}

bool edit_association(struct editor *editor, Association *association, const Setting *setting, bool *known,
                      struct error *err)
{
    struct assignment edit = edit_of(editor, setting, err);
    bool was_known = *known;
    bool is_account = !*association->user;
    *known = true;
    if (is(&edit, "FairShare", 1) || is(&edit, "Shares", 3)) {
        association->shares = SHARES_OF_PARENT;
        return strcaseeq(edit.value, "parent") || read_number(&edit, 1, &association->shares);
    }
    if (is(&edit, "Priority", 3)) {
        association->ranking_case = clears(&edit) ? ASSOCIATION__RANKING__NOT_SET : ASSOCIATION__RANKING_PRIORITY;
        return read_number(&edit, 0, &association->priority);
    }
    if (is(&edit, "QosLevel", 1))
        return set_qos_list(&edit, association);
    if (is(&edit, "DefaultQOS", 8) || is(&edit, "DefQOS", 4))
        return set_text(&edit, &association->default_qos, true);
    if (is(&edit, "Comment", 3))
        return set_text(&edit, &association->comment, false);
    if (is(&edit, "RawUsage", 4))
        return reset_usage(&edit, false, association->id);
    if (is_account && is(&edit, "Description", 3))
        return set_text(&edit, &association->description, true);
    if (is_account && is(&edit, "Organization", 1))
        return set_text(&edit, &association->organization, true);
    if (is_account && is(&edit, "Parent", 4))
        return set_text(&edit, &association->parent, true);
    if (is_account && list_has_ignoring_case("Classification,Features,Federation,FedState,Flags", edit.key))
        return pass_over(&edit);
    *known = was_known;
    return set_limit(&edit, (struct record_limits){&association->limits, &association->n_limits}, false, known);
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
        return refuse(edit, "None, Operator or Admin");
    if (level != person->level && edit->editor->level != PERSON__LEVEL__Administrator)
        return REFUSE(edit->err, ERR_ACCESS_DENIED, "only an administrator can set AdminLevel");
    person->level = level;
    return true;
}

bool edit_person(struct editor *editor, Person *person, const Setting *setting, bool *known, struct error *err)
{
    struct assignment edit = edit_of(editor, setting, err);
    bool was_known = *known;
    *known = true;
    if (is(&edit, "DefaultAccount", 8))
        return set_text(&edit, &person->default_account, true);
    if (is(&edit, "DefaultWCKey", 8))
        return set_text(&edit, &person->default_wckey, true);
    if (is(&edit, "AdminLevel", 2))
        return set_level(&edit, person);
    if (is(&edit, "WCKeys", 1)) {
        warn(&edit, "is not kept: a job may name any key", edit.key);
        return true;
    }
    if (is(&edit, "Coordinator", 5) && editor->level) {
        change_list(&person->coordinates, signed_list(&edit));
        return true;
    }
    *known = was_known;
    return true;
}

static bool set_flags(const struct assignment *edit, Qos *qos)
{
    const uint32_t only_kept = QOS_ENFORCE_USAGE_THRESHOLD | QOS_USAGE_FACTOR_SAFE;
    struct arena *arena = &edit->editor->arena;
    SCOPED(words, entries);
    text_split(arena, signed_list(edit), ",", &entries);
    if (!entries.count || !strchr("+-", *entries.items[0]))
        qos->flags = 0;
    VEC_EACH (entry, &entries) {
        bool removes = **entry == '-';
        const struct keyword *flag = keyword_find(&qos_flag_words, *entry + (removes || **entry == '+'));
        if (!flag && removes)
            continue;
        if (!flag)
            return refuse(edit, arena_printf(arena, "some of %s", flags_text(arena, &qos_flag_words, ~only_kept)));
        if (removes)
            qos->flags &= ~flag->value;
        else
            qos->flags |= flag->value;
    }
    EACH_BIT (bit, qos->flags & only_kept)
        warn(edit, "is kept, but Berth does not act on it", keyword_name(&qos_flag_words, 1U << bit));
    return true;
}

static bool set_preempt_mode(const struct assignment *edit, Qos *qos)
{
    enum preempt_mode mode;
    if (clears(edit) || strcaseeq(edit->value, "cluster")) {
        record_set_text(&qos->preempt_mode, "");
        return true;
    }
    if (!preempt_mode_parse(edit->value, &mode))
        return refuse(edit, "cancel, requeue, suspend, off or cluster");
    return set_text(edit, &qos->preempt_mode, true);
}

static bool set_usage_factor(const struct assignment *edit, Qos *qos)
{
    enum { LARGEST = 1000000 };
    char *end;
    qos->usage_factor = strtod(clears(edit) ? "1" : edit->value, &end);
    if (*edit->value && !*end && qos->usage_factor >= 0 && qos->usage_factor <= LARGEST)
        return true;
    return refuse(edit, "a number such as 0.5");
}

bool edit_qos(struct editor *editor, Qos *qos, const Setting *setting, bool *known, struct error *err)
{
    struct assignment edit = edit_of(editor, setting, err);
    *known = true;
    if (is(&edit, "Description", 1))
        return set_text(&edit, &qos->description, true);
    if (is(&edit, "Priority", 3))
        return read_number(&edit, 0, &qos->priority);
    if (is(&edit, "Flags", 2))
        return set_flags(&edit, qos);
    if (is(&edit, "GraceTime", 3))
        return (strchr(edit.value, ':') && parse_seconds(edit.value, &qos->grace_s)) ||
               read_number(&edit, 0, &qos->grace_s);
    if (is(&edit, "Preempt", 7)) {
        change_list(&qos->preempts, signed_list(&edit));
        return true;
    }
    if (is(&edit, "PreemptMode", 8))
        return set_preempt_mode(&edit, qos);
    if (is(&edit, "PreemptExemptTime", 8)) {
        qos->exemption_case = clears(&edit) ? QOS__EXEMPTION__NOT_SET : QOS__EXEMPTION_EXEMPT_S;
        if (clears(&edit) || parse_seconds(edit.value, &qos->exempt_s))
            return true;
        return refuse(&edit, "minutes or HH:MM:SS, or -1");
    }
    if (is(&edit, "UsageFactor", 6))
        return set_usage_factor(&edit, qos);
    if (is(&edit, "RawUsage", 4))
        return reset_usage(&edit, true, qos->id);
    if (is(&edit, "LimitFactor", 6) || is(&edit, "UsageThreshold", 6))
        return pass_over(&edit);
    *known = false;
    return set_limit(&edit, (struct record_limits){&qos->limits, &qos->n_limits}, true, known);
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
