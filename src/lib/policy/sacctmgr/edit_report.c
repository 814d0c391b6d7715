#include "lib/policy/sacctmgr/edit_report.h"

#include <ctype.h>

#include "lib/model/record.h"
#include "lib/model/record_flags.h"
#include "lib/policy/sacctmgr/assignment.h"

enum { WIDE_ACCOUNT = 20, OF_ANY_PLACE = OF_PLACE | OF_SUBACCOUNT };

struct line {
    const char *label;
    enum edit_key key;
    Limit__Kind kind;
};

#define LIMIT(name) EDIT_LIMIT, LIMIT__KIND__##name

// clang-format off
static const struct line association_lines[] = {
    {"Fairshare     ", EDIT_SHARES},
    {"GrpJobs       ", LIMIT(GROUP_JOBS)},
    {"GrpJobsAccrue            ", LIMIT(GROUP_ACCRUING)},
    {"GrpSubmitJobs ", LIMIT(GROUP_SUBMITTED)},
    {"GrpTRES       ", LIMIT(GROUP_TRES)},
    {"GrpTRESMins   ", LIMIT(GROUP_SPENT)},
    {"GrpTRESRunMins", LIMIT(GROUP_RUN_MINUTES)},
    {"GrpWall       ", LIMIT(GROUP_WALL)},
    {"MaxJobs       ", LIMIT(USER_JOBS)},
    {"MaxJobsPrioAcc", LIMIT(USER_ACCRUING)},
    {"MaxSubmitJobs ", LIMIT(USER_SUBMITTED)},
    {"MaxTRES       ", LIMIT(JOB_TRES)},
    {"MaxTRESPerNode", LIMIT(NODE_TRES)},
    {"MaxTRESMins   ", LIMIT(JOB_MINUTES)},
    {"MaxWall       ", LIMIT(JOB_WALL)},
    {"MinPrioThresh ", LIMIT(LEAST_PRIORITY)},
    {"Parent        ", EDIT_PARENT},
    {"Priority      ", EDIT_PRIORITY},
    {"QOS           ", EDIT_QOS},
    {"DefQOS        ", EDIT_DEFAULT_QOS},
    {"Comment       ", EDIT_COMMENT},
};

static const struct line qos_lines[] = {
    {"Flags                    ", EDIT_FLAGS},
    {"GraceTime                ", EDIT_GRACE_TIME},
    {"GrpJobs                  ", LIMIT(GROUP_JOBS)},
    {"GrpJobsAccrue            ", LIMIT(GROUP_ACCRUING)},
    {"GrpSubmitJobs            ", LIMIT(GROUP_SUBMITTED)},
    {"GrpTRES                  ", LIMIT(GROUP_TRES)},
    {"GrpTRESMins              ", LIMIT(GROUP_SPENT)},
    {"GrpTRESRunMins           ", LIMIT(GROUP_RUN_MINUTES)},
    {"GrpWall                  ", LIMIT(GROUP_WALL)},
    {"MaxJobsAccruePerAccount  ", LIMIT(ACCOUNT_ACCRUING)},
    {"MaxJobsAccruePerUser     ", LIMIT(USER_ACCRUING)},
    {"MaxJobsPerAccount        ", LIMIT(ACCOUNT_JOBS)},
    {"MaxJobsPerUser ", LIMIT(USER_JOBS)},
    {"MaxSubmitJobsPerAccount  ", LIMIT(ACCOUNT_SUBMITTED)},
    {"MaxSubmitJobsPerUser     ", LIMIT(USER_SUBMITTED)},
    {"MaxTRESPerAccount        ", LIMIT(ACCOUNT_TRES)},
    {"MaxTRESPerJob            ", LIMIT(JOB_TRES)},
    {"MaxTRESPerNode           ", LIMIT(NODE_TRES)},
    {"MaxTRESPerUser           ", LIMIT(USER_TRES)},
    {"MinPrioThresh            ", LIMIT(LEAST_PRIORITY)},
    {"MinTRESPerJob            ", LIMIT(LEAST_TRES)},
    {"MaxTRESMins              ", LIMIT(JOB_MINUTES)},
    {"MaxTRESRUNMinsPerAccount ", LIMIT(ACCOUNT_RUN_MINUTES)},
    {"MaxTRESRUNMinsPerUser    ", LIMIT(USER_RUN_MINUTES)},
    {"MaxWall                  ", LIMIT(JOB_WALL)},
    {"Preempt                  ", EDIT_PREEMPT},
    {"PreemptMode              ", EDIT_PREEMPT_MODE},
    {"PreemptExemptTime        ", EDIT_PREEMPT_EXEMPT_TIME},
    {"Priority                 ", EDIT_PRIORITY},
    {"UsageFactor              ", EDIT_USAGE_FACTOR},
    {"UsageThreshold           ", EDIT_USAGE_THRESHOLD},
    {"LimitFactor              ", EDIT_LIMIT_FACTOR},
};
// clang-format on

static const char *cluster_of(const struct applying *applying)
{
    return applying->editor->cluster->settings.name;
}

/* A load has thousands of changes, and tells of none. */
static bool is_silent(const struct applying *applying)
{
    return applying->change->verb == ACCOUNT_CHANGE__VERB__LOAD;
}

void report_names(const struct applying *applying, const char *heading, const struct words *names)
{
    if (!names->count || is_silent(applying))
        return;
    buf_printf(&applying->editor->report, " %s\n", heading);
    VEC_EACH (name, names)
        buf_printf(&applying->editor->report, "  %s\n", *name);
}

void report_association(const struct applying *applying, const Association *association, int account_width)
{
    struct buf *out = &applying->editor->report;
    buf_printf(out, "  C = %-10s A = %-*s", cluster_of(applying), account_width, association->account);
    if (*association->user)
        buf_printf(out, " U = %-9s", association->user);
    if (*association->partition)
        buf_printf(out, " P = %s", association->partition);
    buf_puts(out, "\n");
}

static bool is_set(const struct applying *applying, unsigned takers, const struct line *line)
{
    if (line->key == EDIT_LIMIT)
        return change_sets_limit(applying, takers, line->kind);
    return change_sets(applying, takers, line->key);
}

static void write_association_value(struct buf *out, const Association *association, const struct line *line)
{
    if (line->key == EDIT_LIMIT)
        limits_format(out, association->limits, association->n_limits, line->kind);
    else if (line->key == EDIT_SHARES)
        buf_printf(out, association->shares == SHARES_OF_PARENT ? "parent" : "%u", association->shares);
    else if (line->key == EDIT_PRIORITY && association->ranking_case)
        buf_number(out, association->priority);
    else if (line->key == EDIT_PARENT)
        buf_puts(out, association->parent);
    else if (line->key == EDIT_QOS)
        buf_puts(out, association->qos);
    else if (line->key == EDIT_DEFAULT_QOS)
        buf_puts(out, association->default_qos);
    else if (line->key == EDIT_COMMENT)
        buf_puts(out, association->comment);
}

static void report_settings(const struct applying *applying, const Association *association)
{
    for (const struct line *line = association_lines; line < association_lines + COUNT(association_lines); line++) {
        SCOPED(buf, value);
        if (!is_set(applying, OF_ANY_PLACE, line))
            continue;
        write_association_value(&value, association, line);
        buf_printf(&applying->editor->report, "  %s= %s\n", line->label, text_or(buf_text(&value), "NONE"));
    }
}

/* ---- Additions ---- */

void report_new_accounts(const struct applying *applying, const struct association_set *made,
                         const struct words *present)
{
    struct buf *out = &applying->editor->report;
    const Association *first = made->items[0];
    if (is_silent(applying))
        return;
    buf_puts(out, " Adding Account(s)\n");
    VEC_EACH (account, made)
        buf_printf(out, "  %s\n", (*account)->account);
    buf_printf(out, " Settings\n  Description     = %s\n  Organization    = %s\n",
               change_sets(applying, OF_ACCOUNT, EDIT_DESCRIPTION) ? first->description : "Account Name",
               change_sets(applying, OF_ACCOUNT, EDIT_ORGANIZATION) ? first->organization : "Parent/Account Name");
    VEC_EACH (name, present)
        buf_printf(out, "Already existing account %s on cluster %s\n", *name, cluster_of(applying));
    if (!present->count)
        buf_puts(out, " Associations =\n");
    VEC_EACH (account, made)
        report_association(applying, *account, WIDE_ACCOUNT);
    if (applying->change->n_set)
        buf_puts(out, " Settings\n");
    report_settings(applying, first);
}

static void report_person(const struct applying *applying, const Person *person)
{
    struct buf *out = &applying->editor->report;
    buf_puts(out, " Settings\n");
    if (change_sets(applying, OF_PERSON, EDIT_DEFAULT_ACCOUNT))
        buf_printf(out, "  Default Account = %s\n", person->default_account);
    if (change_sets(applying, OF_PERSON, EDIT_DEFAULT_WCKEY))
        buf_printf(out, "  Default WCKey   = %s\n", person->default_wckey);
    if (change_sets(applying, OF_PERSON, EDIT_ADMIN_LEVEL))
        buf_printf(out, "  Admin Level     = %s\n", record_enum_name(&person__level__descriptor, (int)person->level));
}

void report_new_users(const struct applying *applying, const struct words *people, const struct association_set *made)
{
    if (is_silent(applying) || !made->count)
        return;
    report_names(applying, "Adding User(s)", people);
    if (people->count)
        report_person(applying, tree_person(applying->tree, people->items[0]));
    buf_puts(&applying->editor->report, " Associations =\n");
    VEC_EACH (place, made)
        report_association(applying, *place, WIDE_ACCOUNT);
    if (change_sets_any(applying, OF_PLACE))
        buf_puts(&applying->editor->report, " Non Default Settings\n");
    report_settings(applying, made->items[0]);
}

void report_new_wckeys(const struct applying *applying, const char *user, const char *keys, const char *before,
                       struct buf *lines)
{
    SCOPED(words, names);
    text_split(&applying->editor->arena, is_silent(applying) ? "" : keys, ",", &names);
    VEC_EACH (name, &names)
        if (!list_has(before, *name))
            buf_printf(lines, "%s  C = %-10s W = %-10s U = %-9s\n", lines->size ? "" : " Wckey(s)\n",
                       cluster_of(applying), *name, user);
}

static void write_qos_value(struct buf *out, const Qos *qos, const struct line *line)
{
    if (line->key == EDIT_LIMIT)
        limits_format(out, qos->limits, qos->n_limits, line->kind);
    else if (line->key == EDIT_FLAGS)
        flags_format(out, &qos_flag_words, qos->flags);
    else if (line->key == EDIT_GRACE_TIME)
        buf_number(out, qos->grace_s);
    else if (line->key == EDIT_PREEMPT)
        buf_puts(out, qos->preempts);
    else if (line->key == EDIT_PREEMPT_EXEMPT_TIME && qos->exemption_case)
        format_seconds(out, qos->exempt_s, SPAN_FULL);
    else if (line->key == EDIT_PRIORITY)
        buf_number(out, qos->priority);
    else if (line->key == EDIT_USAGE_FACTOR)
        buf_printf(out, "%.4f", qos->usage_factor);
    else if (line->key == EDIT_USAGE_THRESHOLD && qos->threshold_case)
        buf_printf(out, "%.4f", qos->usage_threshold);
    else if (line->key == EDIT_LIMIT_FACTOR && qos->scaling_case)
        buf_printf(out, "%.4f", qos->limit_factor);
    for (const char *at = qos->preempt_mode; line->key == EDIT_PREEMPT_MODE && *at; at++)
        buf_printf(out, "%c", toupper((unsigned char)*at));
}

void report_new_qos(const struct applying *applying, const struct words *names)
{
    if (is_silent(applying))
        return;
    const Qos *last = tree_qos(applying->tree, names->items[names->count - 1]);
    report_names(applying, "Adding QOS(s)", names);
    buf_printf(&applying->editor->report, " Settings\n  Description    = %s\n", last->description);
    for (const struct line *line = qos_lines; line < qos_lines + COUNT(qos_lines); line++) {
        SCOPED(buf, value);
        if (!is_set(applying, OF_QOS, line))
            continue;
        write_qos_value(&value, last, line);
        buf_printf(&applying->editor->report, "  %s= %s\n", line->label, text_or(buf_text(&value), "NONE"));
    }
}

/* ---- Changes ---- */

/* Whether it takes that value from its parent. */
static bool inherits(const Association *association, const struct assignment *edit)
{
    switch (edit->key) {
    case EDIT_PARENT:
        return true;
    case EDIT_QOS:
        return !*association->qos || strchr("+-", *association->qos);
    case EDIT_DEFAULT_QOS:
        return !*association->default_qos;
    case EDIT_PRIORITY:
        return !association->ranking_case;
    case EDIT_LIMIT:
        for (size_t i = 0; i < association->n_limits; i++)
            if (association->limits[i]->kind == edit->limit->kind)
                return false;
        return limit_kinds[edit->limit->kind].scope != SCOPE_GROUP;
    default:
        return false;
    }
}

static void list_heirs(const struct applying *applying, const struct map *changed, struct association_set *heirs)
{
    size_t count = applying->change->n_set;
    struct assignment *edits = ARENA_NEW(&applying->editor->arena, struct assignment, count);
    for (size_t i = 0; i < count; i++)
        edits[i] = assignment_of(applying->editor, applying->change->set[i], OF_ANY_PLACE, applying->err);
    for (size_t i = 0; i < applying->tree->record->n_associations; i++) {
        Association *association = applying->tree->record->associations[i];
        for (const struct assignment *edit = edits; edit < edits + count; edit++) {
            const Association *source = association;
            while (source && !map_get(changed, &source->id, sizeof(source->id)) && inherits(source, edit))
                source = tree_parent(applying->tree, source);
            if (source && source != association && map_get(changed, &source->id, sizeof(source->id))) {
                VEC_PUSH(heirs, association);
                break;
            }
        }
    }
}

static void report_modified_accounts(const struct applying *applying, const struct association_set *changed,
                                     const struct words *parents)
{
    SCOPED(map, parent_of);
    SCOPED(association_set, all);
    for (size_t i = 0; i < changed->count; i++) {
        map_put(&parent_of, &changed->items[i]->id, sizeof(uint32_t), (void *)parents->items[i]);
        VEC_PUSH(&all, changed->items[i]);
    }
    list_heirs(applying, &parent_of, &all);
    tree_sort(applying->tree, &all);
    VEC_EACH (association, &all) {
        const char *parent = map_get(&parent_of, &(*association)->id, sizeof(uint32_t));
        if (parent && !*(*association)->user)
            buf_printf(&applying->editor->report, "  C = %-10s A = %s%s%s\n", cluster_of(applying),
                       (*association)->account, *parent ? " of " : "", parent);
        else
            report_association(applying, *association, WIDE_ACCOUNT);
    }
}

static void report_owners(const struct applying *applying, const struct association_set *changed, bool are_users)
{
    SCOPED(words, names);
    VEC_EACH (association, changed)
        VEC_PUSH(&names, are_users ? (*association)->user : (*association)->account);
    VEC_SORT(&names, compare_texts);
    buf_puts(&applying->editor->report, are_users ? " Modified users...\n" : " Modified accounts...\n");
    VEC_EACH (name, &names)
        if (name == names.items || !streq(name[-1], *name))
            buf_printf(&applying->editor->report, "  %s\n", *name);
    if (!names.count)
        buf_puts(&applying->editor->report, "  Nothing modified\n");
}

void report_modified(const struct applying *applying, const struct association_set *changed,
                     const struct words *parents)
{
    struct buf *out = &applying->editor->report;
    bool are_users = applying->change->entity == ACCOUNT_CHANGE__ENTITY__USER;
    if (is_silent(applying))
        return;
    if (change_sets_any(applying, are_users ? OF_PERSON : OF_ACCOUNT))
        report_owners(applying, changed, are_users);
    if (!change_sets_any(applying, OF_ANY_PLACE))
        return;
    if (applying->change->entity == ACCOUNT_CHANGE__ENTITY__CLUSTER && changed->count) {
        buf_puts(out, " Setting\n  Default Limits:\n");
        report_settings(applying, changed->items[0]);
        buf_puts(out, " Modified cluster defaults for associations...\n");
    } else {
        buf_printf(out, " Modified %s associations...\n", are_users ? "user" : "account");
    }
    if (!changed->count)
        buf_puts(out, "  Nothing modified\n");
    else if (!are_users)
        report_modified_accounts(applying, changed, parents);
    for (size_t i = 0; are_users && i < changed->count; i++)
        report_association(applying, changed->items[i], WIDE_ACCOUNT);
}
