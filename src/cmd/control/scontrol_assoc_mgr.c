#include "cmd/control/scontrol_assoc_mgr.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <pwd.h>

#include "cmd/common/output.h"
#include "cmd/common/tres_catalogue.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/job_state.h"
#include "lib/model/tres.h"
#include "lib/policy/meter.h"
#include "lib/policy/sacctmgr/spelling.h"
#include "lib/policy/tree.h"

#define SLURMS_UNKNOWN_UID 4294967294U
#define KIND(name) LIMIT__KIND__##name

enum { SHOWS_USERS = 1, SHOWS_ASSOCIATIONS = 2, SHOWS_QOS = 4, SHOWS_ALL = 7 };

/* What some jobs have: those of an association, of a QOS, or of one user or account in a QOS. */
struct use {
    FairShare figures;
    uint32_t waiting, accruing;
    const char *whose;
    struct use *next; /* of the same QOS */
};

struct qos_use {
    struct use all;
    struct use *accounts, *users;
};

struct state {
    const char *users, *accounts, *qos; /* each a list, or NULL for all */
    unsigned shows;
    bool one_line;

    const AccountList *list;
    struct arena arena;
    struct tree tree;
    struct tres_list catalogue;
    struct map of_associations, of_qos; /* by id */
    struct map parts;                   /* by QOS, kind and name */
    struct map shares_below;            /* by account */
    struct buf text;
};

static void state_done(struct state *state)
{
    arena_done(&state->arena);
    tree_done(&state->tree);
    tres_list_done(&state->catalogue);
    map_done(&state->of_associations);
    map_done(&state->of_qos);
    map_done(&state->parts);
    map_done(&state->shares_below);
    buf_done(&state->text);
}

/* ---- Adding up ---- */

static void *find_or_make(struct state *state, struct map *map, const void *key, size_t key_size, size_t size)
{
    void *value = map_get(map, key, key_size);
    if (!value) {
        value = arena_alloc(&state->arena, size);
        map_put(map, key, key_size, value);
    }
    return value;
}

static struct use *use_of_association(struct state *state, uint32_t id)
{
    return find_or_make(state, &state->of_associations, &id, sizeof(id), sizeof(struct use));
}

static struct qos_use *use_of_qos(struct state *state, uint32_t id)
{
    return find_or_make(state, &state->of_qos, &id, sizeof(id), sizeof(struct qos_use));
}

static uint64_t *shares_below(struct state *state, const char *account)
{
    return find_or_make(state, &state->shares_below, account, strlen(account), sizeof(uint64_t));
}

static struct use *part_of(struct state *state, struct use **list, const char *whose)
{
    SCOPED(buf, key);
    buf_add(&key, &list, sizeof(struct use **));
    buf_puts(&key, whose);
    struct use *part = find_or_make(state, &state->parts, key.data, key.size, sizeof(struct use));
    if (!part->whose) {
        *part = (struct use){.whose = arena_strdup(&state->arena, whose), .next = *list};
        *list = part;
    }
    return part;
}

static void count_waiting(struct use *use, const Job *job)
{
    if (job_phase(job) == JOB_PENDING) {
        use->waiting++;
        use->accruing += job->eligible_time != 0;
    }
}

static void count_in_part(struct state *state, struct use *part, const JobInfo *info, int64_t now)
{
    SCOPED(tres_list, tres);
    const Job *job = info->job;
    FairShare *figures = &part->figures;
    count_waiting(part, job);
    if (!job_is_active(job))
        return;
    int64_t left_s = job->time_limit_min == UNLIMITED ? 0 : (int64_t)job->time_limit_min * 60 - job_elapsed_s(job, now);
    figures->jobs++;
    tres_of_job(&tres, job, info->spec);
    VEC_EACH (each, &tres) {
        spent_add(&state->arena, &figures->held, &figures->n_held, each->name, each->count);
        spent_add(&state->arena, &figures->running, &figures->n_running, each->name,
                  each->count * (double)MAX(left_s, 0));
    }
}

static void count_in_qos(struct state *state, const Qos *qos, const JobInfo *info, int64_t now)
{
    if (!qos)
        return;
    struct qos_use *use = use_of_qos(state, qos->id);
    count_waiting(&use->all, info->job);
    count_in_part(state, part_of(state, &use->accounts, text_or(info->spec->account, ROOT)), info, now);
    count_in_part(state, part_of(state, &use->users, info->spec->user), info, now);
}

static const Qos *qos_of_partition(const struct state *state, const char *partition)
{
    for (size_t i = 0; i < state->list->n_partition_qos; i++)
        if (streq(state->list->partition_qos[i]->key, partition))
            return tree_qos(&state->tree, state->list->partition_qos[i]->value);
    return NULL;
}

static void count_page(void *context, const struct job_listing *page)
{
    struct state *state = context;
    VEC_EACH (info, &page->jobs) {
        const JobSpec *spec = (*info)->spec;
        const char *partition = job_partition((*info)->job, spec), *account = text_or(spec->account, ROOT);
        if (job_phase((*info)->job) != JOB_PENDING && !job_is_active((*info)->job))
            continue;
        const Association *place = tree_find(&state->tree, account, spec->user, partition);
        if (!place)
            place = tree_find(&state->tree, account, spec->user, "");
        for (place = place ? place : tree_account(&state->tree, account); place;
             place = tree_parent(&state->tree, place))
            count_waiting(use_of_association(state, place->id), (*info)->job);
        const Qos *own = tree_qos(&state->tree, text_or(spec->qos, DEFAULT_QOS));
        const Qos *other = qos_of_partition(state, partition);
        count_in_qos(state, own, *info, page->view.now);
        count_in_qos(state, other == own ? NULL : other, *info, page->view.now);
    }
}

static bool fetch(struct state *state, struct client *client, struct error *err)
{
    ListJobs request = LIST_JOBS__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    const AccountList *list = state->list = client_list_accounts(client, true, err);
    if (!list)
        return false;
    tree_index(&state->tree, list->accounts);
    tres_catalogue_fill(&state->catalogue, list);
    for (size_t i = 0; i < list->n_shares; i++)
        use_of_association(state, list->shares[i]->id)->figures = *list->shares[i];
    for (size_t i = 0; i < list->n_qos_use; i++)
        use_of_qos(state, list->qos_use[i]->id)->all.figures = *list->qos_use[i];
    for (size_t i = 0; i < list->accounts->n_associations; i++) {
        const Association *association = list->accounts->associations[i];
        if (association->shares != SHARES_OF_PARENT)
            *shares_below(state, *association->user ? association->account : association->parent) +=
                association->shares;
    }
    request.filter = &filter;
    return state->shows == SHOWS_USERS ||
           client_visit_pages(client, MESSAGE(LIST_JOBS, list_jobs, &request), count_page, state, err);
}

/* ---- Writing ---- */

/* The limits of one record, and what is in use against them. */
struct standing {
    struct state *state;
    struct limit_set limits;
    const struct use *use;
    const char *next; /* what comes between its lines */
};

static const Limit *limit_of(const struct standing *standing, Limit__Kind kind, const char *tres)
{
    return limit_find(standing->limits.items, standing->limits.count, kind, tres);
}

static double used_against(const struct use *use, Limit__Kind kind, const char *tres)
{
    const FairShare *figures = &use->figures;
    switch (limit_kinds[kind].measure) {
    case MEASURE_JOBS:
        return figures->jobs;
    case MEASURE_SUBMITTED:
        return figures->jobs + use->waiting;
    case MEASURE_UNUSED:
        return use->accruing;
    case MEASURE_AMOUNT:
        return spent_get(figures->held, figures->n_held, tres);
    case MEASURE_MINUTES:
        return ceil(spent_get(figures->running, figures->n_running, tres) / 60);
    default:
        return spent_get(figures->spent, figures->n_spent, text_or(tres, WALL)) / 60;
    }
}

/* "5(1)" or "N(1)" */
static void add_pair(const struct standing *standing, Limit__Kind kind, const char *tres)
{
    struct buf *out = &standing->state->text;
    const Limit *limit = limit_of(standing, kind, tres);
    double used = used_against(standing->use, kind, tres);
    buf_printf(out, limit ? "%" PRIu64 : "N", limit ? limit->most : 0);
    buf_puts(out, "(");
    if (kind == KIND(GROUP_WALL))
        buf_printf(out, "%.2f", used);
    else if (limit_kinds[kind].measure == MEASURE_AMOUNT && tres_counts_gpus(tres))
        format_gpu_count(out, used * WHOLE_GPU >= 1 ? used : 0); /* parts that come and go may leave a trace */
    else
        buf_printf(out, "%.0f", floor(used));
    buf_puts(out, ")");
}

/* Each of these begins with `before`, which is NULL for a new line. */
static void add_key(const struct standing *standing, const char *before, const char *key)
{
    buf_printf(&standing->state->text, "%s%s=", before ? before : standing->next, key);
}

static void add_counted(const struct standing *standing, const char *before, const char *key, Limit__Kind kind)
{
    add_key(standing, before, key);
    if (!limit_names_tres(kind))
        add_pair(standing, kind, "");
    for (size_t i = 0; limit_names_tres(kind) && i < standing->state->catalogue.count; i++) {
        const char *name = standing->state->catalogue.items[i].name;
        buf_printf(&standing->state->text, "%s%s=", i ? "," : "", name);
        add_pair(standing, kind, name);
    }
}

static void add_counted_if_set(const struct standing *standing, const char *before, const char *key, Limit__Kind kind)
{
    add_key(standing, before, key);
    if (limit_of(standing, kind, ""))
        add_pair(standing, kind, "");
}

/* A limit on each job has nothing in use against it. */
static void add_plain(const struct standing *standing, const char *before, const char *key, Limit__Kind kind)
{
    struct buf *out = &standing->state->text;
    add_key(standing, before, key);
    size_t start = out->size;
    if (limit_of(standing, kind, ""))
        buf_number(out, limit_of(standing, kind, "")->most);
    VEC_EACH (tres, &standing->state->catalogue) {
        const Limit *limit = limit_of(standing, kind, tres->name);
        if (limit)
            buf_printf(out, "%s%s=%" PRIu64, out->size > start ? "," : "", tres->name, limit->most);
    }
}

/* An association has these on two lines, and a QOS on one. */
static void add_group_limits(const struct standing *standing, const char *between)
{
    add_counted(standing, NULL, "GrpJobs", KIND(GROUP_JOBS));
    add_counted(standing, " ", "GrpJobsAccrue", KIND(GROUP_ACCRUING));
    add_counted(standing, between, "GrpSubmitJobs", KIND(GROUP_SUBMITTED));
    add_counted(standing, " ", "GrpWall", KIND(GROUP_WALL));
    add_counted(standing, NULL, "GrpTRES", KIND(GROUP_TRES));
    add_counted(standing, NULL, "GrpTRESMins", KIND(GROUP_SPENT));
    add_counted(standing, NULL, "GrpTRESRunMins", KIND(GROUP_RUN_MINUTES));
}

static void add_job_limits(const struct standing *standing, const char *before)
{
    add_plain(standing, before, "MaxWallPJ", KIND(JOB_WALL));
    add_plain(standing, NULL, "MaxTRESPJ", KIND(JOB_TRES));
    add_plain(standing, NULL, "MaxTRESPN", KIND(NODE_TRES));
    add_plain(standing, NULL, "MaxTRESMinsPJ", KIND(JOB_MINUTES));
    add_plain(standing, NULL, "MinPrioThresh", KIND(LEAST_PRIORITY));
}

/* "ann(1000)" */
static void add_user(struct buf *out, const char *name)
{
    const struct passwd *entry = getpwnam(name);
    buf_puts_printable(out, name);
    buf_printf(out, "(%u)", entry ? entry->pw_uid : SLURMS_UNKNOWN_UID);
}

static void add_person(struct state *state, const Person *person)
{
    buf_puts(&state->text, "UserName=");
    add_user(&state->text, person->name);
    buf_printf(&state->text, " DefAccount=%s DefWckey=%s AdminLevel=%s\n", person->default_account,
               text_or(person->default_wckey, "(null)"),
               record_enum_name(&person__level__descriptor, (int)person->level));
}

static void add_place(const struct standing *standing, const Association *association)
{
    struct state *state = standing->state;
    struct buf *out = &state->text;
    const FairShare *figures = &standing->use->figures;
    const FairShare *of_all = &use_of_association(state, tree_account(&state->tree, ROOT)->id)->figures;
    const Association *ranked = tree_priority_source(&state->tree, association);
    const Association *parent = tree_account(&state->tree, association->parent);
    const Person *person = tree_person(&state->tree, association->user);
    double usage = spent_get(figures->spent, figures->n_spent, BILLED);
    double all_usage = spent_get(of_all->spent, of_all->n_spent, BILLED);
    uint64_t level = *shares_below(state, person ? association->account : association->parent);
    buf_printf(out, "ClusterName=%s Account=%s UserName=", state->list->cluster, association->account);
    if (person)
        add_user(out, person->name);
    buf_printf(out, " Partition=%s Priority=%u ID=%u", association->partition, ranked ? ranked->priority : 0,
               association->id);
    buf_printf(out, "%sSharesRaw/Norm/Level/Factor=%u/%.2f/%" PRIu64 "/%.2f", standing->next, association->shares,
               figures->shares, association->shares == SHARES_OF_PARENT ? 0 : level, figures->fair_share);
    buf_printf(out, "%sUsageRaw/Norm/Efctv=%.2f/%.2f/%.2f", standing->next, usage,
               all_usage > 0 ? usage / all_usage : 0, figures->effective_usage);
    buf_printf(out, "%sParentAccount=", standing->next);
    if (parent)
        buf_printf(out, "%s(%u)", parent->account, parent->id);
    buf_puts(out, " Lineage=");
    tree_format_lineage(out, &state->tree, association);
    buf_printf(out, " DefAssoc=%s", person && streq(person->default_account, association->account) ? "Yes" : "No");
}

static void add_association(struct state *state, const Association *association)
{
    SCOPED(limit_set, limits);
    tree_list_limits(&state->tree, association, &limits);
    struct standing standing = {state, limits, use_of_association(state, association->id),
                                state->one_line ? " " : "\n    "};
    add_place(&standing, association);
    add_group_limits(&standing, NULL);
    add_counted_if_set(&standing, NULL, "MaxJobs", KIND(USER_JOBS));
    add_counted_if_set(&standing, " ", "MaxJobsAccrue", KIND(USER_ACCRUING));
    add_counted_if_set(&standing, " ", "MaxSubmitJobs", KIND(USER_SUBMITTED));
    add_job_limits(&standing, " ");
    add_key(&standing, NULL, "Comment");
    buf_puts_printable(&state->text, text_or(association->comment, "(null)"));
    buf_puts(&state->text, "\n");
}

static void add_part(struct standing standing, const struct use *part, bool is_user)
{
    struct buf *out = &standing.state->text;
    bool one_line = standing.state->one_line;
    standing.use = part;
    standing.next = one_line ? " " : "\n        ";
    buf_puts(out, one_line ? " " : "\n      ");
    if (is_user)
        add_user(out, part->whose);
    else
        buf_puts_printable(out, part->whose);
    add_counted(&standing, one_line ? "={" : NULL, is_user ? "MaxJobsPU" : "MaxJobsPA",
                is_user ? KIND(USER_JOBS) : KIND(ACCOUNT_JOBS));
    if (is_user) {
        add_counted(&standing, " ", "MaxJobsAccruePU", KIND(USER_ACCRUING));
        add_counted(&standing, " ", "MaxSubmitJobsPU", KIND(USER_SUBMITTED));
        add_counted(&standing, NULL, "MaxTRESPU", KIND(USER_TRES));
        add_counted(&standing, NULL, "MaxTRESRunMinsPU", KIND(USER_RUN_MINUTES));
    } else {
        add_counted(&standing, " ", "MaxJobsAccruePA", KIND(ACCOUNT_ACCRUING));
        add_counted(&standing, " ", "MaxSubmitJobsPA", KIND(ACCOUNT_SUBMITTED));
        add_counted(&standing, NULL, "MaxTRESPA", KIND(ACCOUNT_TRES));
        add_counted(&standing, NULL, "MaxTRESRunMinsPA", KIND(ACCOUNT_RUN_MINUTES));
    }
    buf_puts(out, one_line ? "}" : "");
}

static void add_parts(const struct standing *standing, const struct use *parts, bool are_users)
{
    struct buf *out = &standing->state->text;
    bool one_line = standing->state->one_line;
    buf_printf(out, "%s%s Limits%s", standing->next, are_users ? "User" : "Account", one_line ? "=" : "");
    if (!parts)
        buf_printf(out, "%sNo %s", one_line ? " " : "\n        ", are_users ? "Users" : "Accounts");
    for (; parts; parts = parts->next)
        add_part(*standing, parts, are_users);
}

static void add_qos(struct state *state, const Qos *qos)
{
    struct buf *out = &state->text;
    const struct qos_use *use = use_of_qos(state, qos->id);
    struct standing standing = {state, {qos->limits, qos->n_limits}, &use->all, state->one_line ? " " : "\n    "};
    buf_printf(out, "QOS=%s(%u)%sUsageRaw=%f", qos->name, qos->id, standing.next,
               spent_get(use->all.figures.spent, use->all.figures.n_spent, BILLED));
    add_group_limits(&standing, " ");
    add_job_limits(&standing, NULL);
    buf_puts(out, " ");
    add_plain(&standing, NULL, "MinTRESPJ", KIND(LEAST_TRES));
    add_key(&standing, NULL, "PreemptMode");
    for (const char *at = text_or(qos->preempt_mode, "off"); *at; at++)
        buf_printf(out, "%c", toupper((unsigned char)*at));
    buf_printf(out, "%sPriority=%u", standing.next, qos->priority);
    add_parts(&standing, use->accounts, false);
    add_parts(&standing, use->users, true);
    buf_puts(out, "\n");
}

static bool is_listed(const char *list, const char *name)
{
    return !list || list_has_ignoring_case(list, name);
}

/* Call before each record of a kind, and with `is_over` after the last. */
static void add_heading(struct state *state, const char *title, const char *plural, bool is_over, bool *has_begun)
{
    const char *gap = state->one_line ? "" : "\n";
    if (!*has_begun && is_over)
        buf_printf(&state->text, "%sNo %s currently cached in Slurm.\n%s", gap, plural, gap);
    else if (!*has_begun)
        buf_printf(&state->text, "%s%s Records\n%s", gap, title, gap);
    *has_begun = true;
    print_some(&state->text);
}

static void add_people(struct state *state)
{
    bool has_begun = false;
    for (size_t i = 0; i < state->tree.record->n_people; i++) {
        if (is_listed(state->users, state->tree.record->people[i]->name)) {
            add_heading(state, "User", "users", false, &has_begun);
            add_person(state, state->tree.record->people[i]);
        }
    }
    add_heading(state, "User", "users", true, &has_begun);
}

/* As in Slurm, users= leaves the accounts' own records in. */
static void add_associations(struct state *state)
{
    SCOPED(association_set, order);
    bool has_begun = false;
    tree_walk(&state->tree, &order);
    VEC_EACH (entry, &order) {
        if (is_listed(state->accounts, (*entry)->account) &&
            (!*(*entry)->user || is_listed(state->users, (*entry)->user))) {
            add_heading(state, "Association", "associations", false, &has_begun);
            add_association(state, *entry);
        }
    }
    add_heading(state, "Association", "associations", true, &has_begun);
}

static void add_all_qos(struct state *state)
{
    bool has_begun = false;
    for (size_t i = 0; i < state->tree.record->n_qos; i++) {
        if (is_listed(state->qos, state->tree.record->qos[i]->name)) {
            add_heading(state, "QOS", "QOS", false, &has_begun);
            add_qos(state, state->tree.record->qos[i]);
        }
    }
    add_heading(state, "QOS", "QOS", true, &has_begun);
}

static bool read_flags(struct state *state, const char *list)
{
    SCOPED(words, flags);
    text_split(&state->arena, list, ",", &flags);
    VEC_EACH (flag, &flags) {
        if (spelling_matches("u[sers]", *flag))
            state->shows |= SHOWS_USERS;
        else if (spelling_matches("a[ssociations]", *flag))
            state->shows |= SHOWS_ASSOCIATIONS;
        else if (spelling_matches("q[os]", *flag))
            state->shows |= SHOWS_QOS;
        else
            return false;
    }
    return true;
}

static bool read_word(struct state *state, const char *word)
{
    const char *equals = strchr(word, '=');
    const char *key = equals ? arena_copy(&state->arena, word, (size_t)(equals - word)) : "";
    if (spelling_matches("u[sers]", key)) {
        state->users = equals + 1;
    } else if (spelling_matches("a[ccounts]", key)) {
        state->accounts = equals + 1;
    } else if (spelling_matches("q[os]", key)) {
        state->qos = equals + 1;
    } else if (!spelling_matches("f[lags]", key)) {
        say_bare("invalid entity:%s for keyword:show assoc_mgr", word);
        return false;
    } else if (!read_flags(state, equals + 1)) {
        say_bare("invalid flag '%s', valid options are 'Assoc, QOS, and/or Users'", equals + 1);
        return false;
    }
    return true;
}

int scontrol_show_assoc_mgr(struct scontrol *scontrol, const char *const *words, size_t count)
{
    SCOPED(state, state);
    struct error err;
    for (size_t i = 0; i < count; i++)
        if (!read_word(&state, words[i]))
            return 1;
    state.shows = state.shows ? state.shows : SHOWS_ALL;
    state.one_line = scontrol->one_line;
    if (!fetch(&state, &scontrol->client, &err))
        return say_call_failed("slurm_load_assoc_mgr_info", &err);
    buf_puts(&state.text, "Current Association Manager state\n");
    if (state.shows & SHOWS_USERS)
        add_people(&state);
    if (state.shows & SHOWS_ASSOCIATIONS)
        add_associations(&state);
    if (state.shows & SHOWS_QOS)
        add_all_qos(&state);
    print(&state.text);
    return 0;
}
