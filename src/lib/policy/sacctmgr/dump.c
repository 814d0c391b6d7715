#include "lib/policy/sacctmgr/dump.h"

#include <assert.h>
#include <ctype.h>

#include "lib/model/record.h"
#include "lib/model/record_flags.h"

/* A value with both kinds of quote is written in several pieces, as in the shell. */
static void add_text(struct buf *out, const char *key, const char *value)
{
    if (*value)
        buf_printf(out, ":%s=", key);
    while (*value) {
        const char *quote = strcspn(value, "\"") > strcspn(value, "'") ? "\"" : "'";
        size_t size = strcspn(value, quote);
        buf_printf(out, "%s%.*s%s", quote, (int)size, value, quote);
        value += size;
    }
}

/* With Slurm's six decimals, unless they lose some of it. */
static void add_factor(struct buf *out, const char *key, double factor)
{
    SCOPED(buf, text);
    buf_printf(&text, "%f", factor);
    if (strtod(text.data, NULL) == factor)
        buf_printf(out, ":%s=%s", key, text.data);
    else
        buf_printf(out, ":%s=%.17g", key, factor);
}

struct dumped_limit {
    const char *key;
    Limit__Kind kind;
};

#define KIND(name) LIMIT__KIND__##name

/* These are in Slurm's order, so that a dump can be compared with one of Slurm's. */
// clang-format off
static const struct dumped_limit association_limits[] = {
    {"GrpTRESMins", KIND(GROUP_SPENT)}, {"GrpTRESRunMins", KIND(GROUP_RUN_MINUTES)}, {"GrpTRES", KIND(GROUP_TRES)},
    {"GrpJobs", KIND(GROUP_JOBS)}, {"GrpJobsAccrue", KIND(GROUP_ACCRUING)}, {"GrpSubmitJobs", KIND(GROUP_SUBMITTED)},
    {"GrpWall", KIND(GROUP_WALL)}, {"MaxTRESMinsPerJob", KIND(JOB_MINUTES)}, {"MaxTRESPerJob", KIND(JOB_TRES)},
    {"MaxTRESPerNode", KIND(NODE_TRES)}, {"MaxJobs", KIND(USER_JOBS)}, {"MaxJobsAccrue", KIND(USER_ACCRUING)},
    {"MaxSubmitJobs", KIND(USER_SUBMITTED)}, {"MaxWallDurationPerJob", KIND(JOB_WALL)},
    {"MinPrioThresh", KIND(LEAST_PRIORITY)},
};

static const struct dumped_limit qos_group_limits[] = {
    {"GrpJobsAccrue", KIND(GROUP_ACCRUING)}, {"GrpJobs", KIND(GROUP_JOBS)}, {"GrpSubmitJobs", KIND(GROUP_SUBMITTED)},
    {"GrpTRES", KIND(GROUP_TRES)}, {"GrpTRESMins", KIND(GROUP_SPENT)}, {"GrpTRESRunMins", KIND(GROUP_RUN_MINUTES)},
    {"GrpWall", KIND(GROUP_WALL)},
};

static const struct dumped_limit qos_other_limits[] = {
    {"MaxJobsPA", KIND(ACCOUNT_JOBS)}, {"MaxJobsPU", KIND(USER_JOBS)}, {"MaxJobsAccruePA", KIND(ACCOUNT_ACCRUING)},
    {"MaxJobsAccruePU", KIND(USER_ACCRUING)}, {"MaxSubmitJobsPA", KIND(ACCOUNT_SUBMITTED)},
    {"MaxSubmitJobsPU", KIND(USER_SUBMITTED)}, {"MaxTRESMinsPerJob", KIND(JOB_MINUTES)},
    {"MaxTRESPerAccount", KIND(ACCOUNT_TRES)}, {"MaxTRESPerJob", KIND(JOB_TRES)}, {"MaxTRESPerNode", KIND(NODE_TRES)},
    {"MaxTRESPerUser", KIND(USER_TRES)}, {"MaxTRESRunMinsPerAccount", KIND(ACCOUNT_RUN_MINUTES)},
    {"MaxTRESRunMinsPerUser", KIND(USER_RUN_MINUTES)}, {"MaxWallDurationPerJob", KIND(JOB_WALL)},
    {"MinPrioThresh", KIND(LEAST_PRIORITY)}, {"MinTRESPerJob", KIND(LEAST_TRES)},
};
// clang-format on

static_assert(COUNT(qos_group_limits) + COUNT(qos_other_limits) == LIMIT_KINDS, "a dump has every kind of limit");

static void add_limits(struct buf *out, Limit *const *limits, size_t count, const struct dumped_limit *rows,
                       size_t row_count)
{
    for (const struct dumped_limit *row = rows; row < rows + row_count; row++) {
        SCOPED(buf, value);
        const Limit *plain = limit_find(limits, count, row->kind, "");
        if (plain)
            buf_number(&value, plain->most);
        else
            limits_format(&value, limits, count, row->kind);
        if (strchr(buf_text(&value), ':'))
            add_text(out, row->key, value.data);
        else if (value.size)
            buf_printf(out, ":%s=%s", row->key, value.data);
    }
}

static void write_qos(struct buf *out, const Qos *qos)
{
    SCOPED(arena, arena);
    SCOPED(buf, exemption);
    buf_printf(out, "QOS - '%s'", qos->name);
    add_text(out, "Description", qos->description);
    add_text(out, "Flags", flags_text(&arena, &qos_flag_words, qos->flags));
    if (qos->grace_s)
        buf_printf(out, ":GraceTime=%u", qos->grace_s);
    add_limits(out, qos->limits, qos->n_limits, qos_group_limits, COUNT(qos_group_limits));
    if (qos->scaling_case)
        add_factor(out, "LimitFactor", qos->limit_factor);
    add_limits(out, qos->limits, qos->n_limits, qos_other_limits, COUNT(qos_other_limits));
    add_text(out, "Preempt", qos->preempts);
    add_text(out, "PreemptMode", qos->preempt_mode);
    if (qos->exemption_case) /* a bare number could be taken for minutes or for seconds */
        format_seconds(&exemption, qos->exempt_s, SPAN_FULL);
    add_text(out, "PreemptExemptTime", buf_text(&exemption));
    if (qos->priority)
        buf_printf(out, ":Priority=%u", qos->priority);
    if (qos->usage_factor != 1)
        add_factor(out, "UsageFactor", qos->usage_factor);
    if (qos->threshold_case)
        add_factor(out, "UsageThreshold", qos->usage_threshold);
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
        add_text(out, "WCKeys", person->wckeys);
    } else if (*association->parent) {
        buf_printf(out, "Account - '%s'", association->account);
        add_text(out, "Description", association->description);
        add_text(out, "Organization", association->organization);
    } else {
        buf_printf(out, "Cluster - '%s'", cluster);
    }
    add_text(out, "Flags", association->users_coordinate ? "UsersAreCoords" : "");
    add_text(out, "Comment", association->comment);
    add_text(out, "DefaultQOS", association->default_qos);
    buf_printf(out, ":Fairshare=%u", association->shares);
    add_limits(out, association->limits, association->n_limits, association_limits, COUNT(association_limits));
    if (association->ranking_case)
        buf_printf(out, ":Priority=%u", association->priority);
    add_text(out, "QOS", association->qos);
    buf_puts(out, "\n");
}

/* Each account, in the tree's order, is followed by all that lies directly below it. */
void dump_write(struct buf *out, const struct tree *tree, const char *cluster)
{
    SCOPED(association_set, order);
    SCOPED(arena, arena);
    SCOPED(map, lines_below); /* by account */
    for (size_t i = 0; i < tree->record->n_qos; i++)
        write_qos(out, tree->record->qos[i]);
    tree_walk(tree, &order);
    VEC_EACH (association, &order) {
        const Association *parent = tree_parent(tree, *association);
        if (!*(*association)->user)
            map_put_text(&lines_below, (*association)->account, ARENA_NEW(&arena, struct buf, 1));
        if (!(*association)->implicit)
            write_association(parent ? map_get_text(&lines_below, parent->account) : out, tree, *association, cluster);
    }
    VEC_EACH (association, &order) {
        struct buf *lines = *(*association)->user ? NULL : map_get_text(&lines_below, (*association)->account);
        if (!lines || !lines->size)
            continue;
        buf_printf(out, "Parent - '%s'\n%s", (*association)->account, lines->data);
        buf_done(lines);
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

/* Splits at colons outside quotes. Slurm does not quote "gres/gpu:a100=2", so a GPU's type is joined on again.
 * An apostrophe inside a word, as in Bob's, opens no quote. */
static bool split_fields(struct arena *arena, const char *line, struct words *fields)
{
    SCOPED(buf, field);
    char quote = 0;
    for (const char *at = line;; at++) {
        const char *last = strrchr(buf_text(&field), '/');
        bool in_name = last && !strpbrk(last, "=:") && last - field.data >= 4 && text_after(last - 4, "gres");
        bool in_word = at > line && isalnum((unsigned char)at[-1]);
        if (!*at || (!quote && (*at == '#' || (*at == ':' && !in_name)))) {
            VEC_PUSH(fields, trimmed(arena, buf_text(&field), field.size));
            buf_resize(&field, 0);
            if (*at != ':')
                return !quote;
        } else if (quote ? *at == quote : *at == '"' || (*at == '\'' && !in_word)) {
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
    size_t count_before = changes->count;
    for (unsigned number = 1; *text; number++) {
        size_t size = strcspn(text, "\n");
        if (!read_line(&reader, arena_copy(arena, text, size), number, changes)) {
            error_prefix(err, "line %u: ", number);
            return false;
        }
        text += size + (text[size] != '\0');
    }
    *cluster = reader.cluster;
    if (changes->count == count_before)
        return FAIL(err, "it holds no accounts, users or QOS");
    return true;
}
