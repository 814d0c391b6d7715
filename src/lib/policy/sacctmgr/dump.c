#include "lib/policy/sacctmgr/dump.h"

#include <inttypes.h>

#include "lib/model/record.h"

static void add_text(struct buf *out, const char *key, const char *value)
{
    char quote = strchr(value, '\'') ? '"' : '\'';
    if (*value)
        buf_printf(out, ":%s=%c%s%c", key, quote, value, quote);
}

static void add_limits(struct buf *out, Limit *const *limits, size_t count, bool of_qos)
{
    SCOPED(arena, arena);
    for (Limit__Kind kind = 0; (size_t)kind < LIMIT_KINDS; kind++) {
        SCOPED(buf, value);
        for (size_t i = 0; i < count; i++)
            if (limits[i]->kind == kind)
                buf_printf(&value, "%s%s%s%" PRIu64, value.size ? "," : "", limits[i]->tres,
                           *limits[i]->tres ? "=" : "", limits[i]->most);
        const char *key = of_qos ? limit_title(&arena, kind, true) : limit_kinds[kind].in_dumps;
        if (strchr(buf_text(&value), ':'))
            add_text(out, key, value.data);
        else if (value.size)
            buf_printf(out, ":%s=%s", key, value.data);
    }
}

static void write_qos(struct buf *out, const Qos *qos)
{
    buf_printf(out, "QOS - '%s'", qos->name);
    add_text(out, "Description", qos->description);
    SCOPED(buf, flags);
    flags_format(&flags, &qos_flag_words, qos->flags);
    add_text(out, "Flags", buf_text(&flags));
    add_text(out, "Preempt", qos->preempts);
    add_text(out, "PreemptMode", qos->preempt_mode);
    if (qos->exemption_case) {
        SCOPED(buf, time);
        format_seconds(&time, qos->exempt_s, SPAN_FULL);
        add_text(out, "PreemptExemptTime", time.data);
    }
    buf_printf(out, ":GraceTime=%u:Priority=%u:UsageFactor=%f", qos->grace_s, qos->priority, qos->usage_factor);
    add_limits(out, qos->limits, qos->n_limits, true);
    buf_puts(out, "\n");
}

static void write_association(struct buf *out, const struct tree *tree, const Association *association,
                              const char *cluster)
{
    const Person *person = tree_person(tree, association->user);
    if (person) {
        buf_printf(out, "User - '%s'", person->name);
        add_text(out, "Partition", association->partition);
        add_text(out, "DefaultAccount", person->default_account);
        add_text(out, "DefaultWCKey", person->default_wckey);
        add_text(out, "AdminLevel", person->level ? record_enum_name(&person__level__descriptor, person->level) : "");
        add_text(out, "Coordinator", person->coordinates);
    } else if (*association->parent) {
        buf_printf(out, "Account - '%s'", association->account);
        add_text(out, "Description", association->description);
        add_text(out, "Organization", association->organization);
    } else {
        buf_printf(out, "Cluster - '%s'", cluster);
    }
    add_text(out, "Comment", association->comment);
    add_text(out, "DefaultQOS", association->default_qos);
    buf_printf(out, ":Fairshare=%u", association->shares);
    add_limits(out, association->limits, association->n_limits, false);
    if (association->ranking_case)
        buf_printf(out, ":Priority=%u", association->priority);
    add_text(out, "QOS", association->qos);
    buf_puts(out, "\n");
}

void dump_write(struct buf *out, const struct tree *tree, const char *cluster)
{
    SCOPED(association_set, order);
    const char *parent = "";
    for (size_t i = 0; i < tree->record->n_qos; i++)
        write_qos(out, tree->record->qos[i]);
    tree_walk(tree, &order);
    VEC_EACH (association, &order) {
        const char *above = *(*association)->user ? (*association)->account : (*association)->parent;
        if (!streq(above, parent))
            buf_printf(out, "Parent - '%s'\n", parent = above);
        if (!(*association)->implicit)
            write_association(out, tree, *association, cluster);
    }
}

void settings_add(struct arena *arena, Setting ***settings, size_t *count, const char *key, const char *value)
{
    Setting **grown = ARENA_NEW(arena, Setting *, *count + 1);
    Setting *setting = ARENA_NEW(arena, Setting, 1);
    setting__init(setting);
    setting->key = (char *)key;
    setting->value = (char *)value;
    for (size_t i = 0; i < *count; i++)
        grown[i] = (*settings)[i];
    grown[(*count)++] = setting;
    *settings = grown;
}

static const char *trimmed(struct arena *arena, const char *text, size_t size)
{
    while (size && strchr(" \t", text[size - 1]))
        size--;
    size_t blank = MIN(strspn(text, " \t"), size);
    return arena_copy(arena, text + blank, size - blank);
}

/* Splits at colons outside quotes. Slurm does not quote "gres/gpu:a100=2", so a GPU's type is joined on again. */
static bool split_fields(struct arena *arena, const char *line, struct words *fields)
{
    SCOPED(buf, field);
    char quote = 0;
    for (const char *at = line;; at++) {
        const char *last = strrchr(buf_text(&field), '/');
        bool in_name = last && !strpbrk(last, "=:") && last - field.data >= 4 && text_after(last - 4, "gres");
        if (!*at || (!quote && (*at == '#' || (*at == ':' && !in_name)))) {
            VEC_PUSH(fields, trimmed(arena, buf_text(&field), field.size));
            buf_resize(&field, 0);
            if (*at != ':')
                return !quote;
        } else if (quote ? *at == quote : strchr("'\"", *at) != NULL) {
            quote = (char)(quote ? 0 : *at);
        } else {
            buf_add(&field, at, 1);
        }
    }
}

struct reader {
    struct arena *arena;
    const char *parent, *cluster;
    struct error *err;
};

static bool read_record(struct reader *reader, const char *kind, const struct words *fields, AccountChange *change)
{
    struct arena *arena = reader->arena;
    bool is_user = strcaseeq(kind, "User");
    bool is_account = strcaseeq(kind, "Account");
    change->verb = ACCOUNT_CHANGE__VERB__LOAD;
    if (is_user)
        change->entity = ACCOUNT_CHANGE__ENTITY__USER;
    else if (is_account)
        change->entity = ACCOUNT_CHANGE__ENTITY__ACCOUNT;
    else if (strcaseeq(kind, "QOS"))
        change->entity = ACCOUNT_CHANGE__ENTITY__QOS;
    else
        change->entity = ACCOUNT_CHANGE__ENTITY__CLUSTER;
    if (change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER)
        reader->cluster = fields->items[0];
    else
        settings_add(arena, &change->where, &change->n_where, "Name", fields->items[0]);
    if (is_user)
        settings_add(arena, &change->where, &change->n_where, "Account", reader->parent);
    if (is_account)
        settings_add(arena, &change->set, &change->n_set, "Parent", reader->parent);
    for (const char **field = fields->items + 1; field < fields->items + fields->count; field++) {
        const char *equals = strchrnul(*field, '=');
        const char *key = trimmed(arena, *field, (size_t)(equals - *field));
        if (!*equals && **field)
            return FAIL(reader->err, "\"%s\" is not Key=value", *field);
        const char *value = *equals ? trimmed(arena, equals + 1, strlen(equals + 1)) : NULL;
        if (value && is_user && strcaseeq(key, "Partition"))
            settings_add(arena, &change->where, &change->n_where, key, value);
        else if (value)
            settings_add(arena, &change->set, &change->n_set, key, value);
    }
    return true;
}

static bool read_line(struct reader *reader, const char *line, unsigned number, struct account_changes *changes)
{
    SCOPED(words, fields);
    const char *dash = strchrnul(line, '-');
    const char *kind = trimmed(reader->arena, line, (size_t)(dash - line));
    if (!*kind ? !*dash : *kind == '#')
        return true;
    if (!*dash || !list_has_ignoring_case("Cluster,Parent,Account,User,QOS", kind))
        return FAIL_HINTED(reader->err, "this is not a line of a dump", "each starts as in: Account - 'name'");
    if (!split_fields(reader->arena, dash + 1, &fields))
        return FAIL(reader->err, "a quote is not closed");
    if (strcaseeq(kind, "Parent")) {
        reader->parent = fields.items[0];
        return true;
    }
    AccountChange *change = ARENA_NEW(reader->arena, AccountChange, 1);
    account_change__init(change);
    change->line = number;
    VEC_PUSH(changes, change);
    return read_record(reader, kind, &fields, change);
}

bool dump_read(struct arena *arena, const char *text, struct account_changes *changes, const char **cluster,
               struct error *err)
{
    struct reader reader = {.arena = arena, .parent = ROOT, .cluster = "", .err = err};
    for (unsigned number = 1; *text; number++) {
        size_t size = strcspn(text, "\n");
        if (!read_line(&reader, arena_copy(arena, text, size), number, changes)) {
            error_prefix(err, "line %u: ", number);
            return false;
        }
        text += size + (text[size] != '\0');
    }
    *cluster = reader.cluster;
    if (!changes->count)
        return FAIL(err, "it holds no accounts, users or QOS");
    return true;
}
