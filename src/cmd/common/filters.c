#include "cmd/common/filters.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/base/dates.h"
#include "lib/base/hostlist.h"
#include "lib/model/filter.h"

/* Commas inside brackets belong to an array's indexes. */
static bool read_jobs(struct arena *arena, const char *list, JobFilter *filter, struct error *err)
{
    filter->jobs = ARENA_NEW(arena, JobRef *, strlen(list) / 2 + 1);
    for (const char *at = list + strspn(list, ", \n"); *at; at += strspn(at, ", \n")) {
        size_t size = strcspn(at, ", \n[");
        if (at[size] == '[')
            size += strcspn(at + size, "]");
        size += strcspn(at + size, ", \n");
        const char *text = arena_copy(arena, at, size);
        JobRef *ref = filter->jobs[filter->n_jobs++] = ARENA_NEW(arena, JobRef, 1);
        if (!job_ref_parse(arena, text, ref))
            return FAIL(err, streq(command_name, "squeue") ? "Invalid job id: %s" : "Invalid job id %s", text);
        at += size;
    }
    if (!filter->n_jobs)
        return FAIL(err, "Invalid job id %s", list);
    return true;
}

static bool find_id(const char *name, bool of_group, uint32_t *id)
{
    const struct passwd *user = of_group ? NULL : getpwnam(name);
    const struct group *group = of_group ? getgrnam(name) : NULL;
    if (user)
        *id = user->pw_uid;
    else if (group)
        *id = group->gr_gid;
    else
        return parse_u32(name, id);
    return true;
}

/* An empty list is refused: in `scancel -u "$WHO"` it must not come to mean everyone. */
static bool read_ids(struct arena *arena, const char *list, bool of_groups, uint32_t **ids, size_t *count,
                     struct error *err)
{
    SCOPED(words, names);
    text_split(arena, list, ",", &names);
    *ids = ARENA_NEW(arena, uint32_t, names.count);
    VEC_EACH (name, &names)
        if (!find_id(*name, of_groups, &(*ids)[(*count)++]))
            return FAIL(err, "Invalid %s: %s", of_groups ? "group" : "user", *name);
    if (!names.count)
        return FAIL(err, "Invalid %s: the list is empty", of_groups ? "group" : "user");
    return true;
}

static bool read_states(struct arena *arena, const char *list, JobFilter *filter, struct error *err)
{
    SCOPED(numbers, states);
    const char *unknown = states_parse(arena, list, &states);
    if (unknown || !states.count) {
        error_set(err, "Invalid job state specified: %s", unknown ? unknown : list);
        error_hint(err, "the states are PENDING, RUNNING, SUSPENDED, COMPLETING, COMPLETED, CANCELLED, FAILED, "
                        "TIMEOUT, NODE_FAIL, DEADLINE, OUT_OF_MEMORY and ALL");
        return false;
    }
    filter->states = arena_copy(arena, states.items, states.count * sizeof(uint32_t));
    filter->n_states = states.count;
    filter->only_shown_states = true;
    return true;
}

static bool read_nodes(struct arena *arena, const char *list, JobFilter *filter, struct error *err)
{
    SCOPED(words, names);
    if (!hostlist_expand(arena, list, &names, err))
        return false;
    filter->nodes = arena_copy(arena, names.items, names.count * sizeof(char *));
    filter->n_nodes = names.count;
    if (!names.count)
        return FAIL_CODE(err, ERR_INVALID_NODE_NAME);
    return true;
}

/* A list that was given empty matches nothing. */
static char *list_or_any(const char *list)
{
    return (char *)(!list ? "" : text_or(list, "\n"));
}

bool filter_build(struct arena *arena, const struct filter_options *options, JobFilter *filter, struct error *err)
{
    job_filter__init(filter);
    filter->names = list_or_any(options->names);
    filter->partitions = list_or_any(options->partitions);
    filter->accounts = list_or_any(options->accounts);
    filter->qos = list_or_any(options->qos);
    filter->reservations = list_or_any(options->reservations);
    filter->wckeys = list_or_any(options->wckeys);
    filter->licenses = list_or_any(options->licenses);
    if (options->me) {
        filter->uids = arena_copy(arena, &(uint32_t){geteuid()}, sizeof(uint32_t));
        filter->n_uids = 1;
    }
    if (options->jobs && !read_jobs(arena, options->jobs, filter, err))
        return false;
    if (options->users && !options->me && !read_ids(arena, options->users, false, &filter->uids, &filter->n_uids, err))
        return false;
    if (options->groups && !read_ids(arena, options->groups, true, &filter->gids, &filter->n_gids, err))
        return false;
    if (options->states && !read_states(arena, options->states, filter, err))
        return false;
    if (options->nodes && !read_nodes(arena, options->nodes, filter, err))
        return false;
    return true;
}

void filter_add_operands(struct arena *arena, struct filter_options *options, const struct words *operands)
{
    SCOPED(buf, list);
    if (!operands->count)
        return;
    if (options->jobs)
        buf_printf(&list, "%s,", options->jobs);
    text_join(&list, operands->items, operands->count, ",");
    options->jobs = arena_strdup(arena, buf_text(&list));
}

void filter_settle_user(const struct parser *parser, struct filter_options *options)
{
    const struct option_row *user = parser_find_row(parser, "user");
    const struct option_row *me = parser_find_row(parser, "me");
    VEC_EACH (use, &parser->journal)
        if (use->row == user || use->row == me)
            options->me = use->row == me;
}

bool filter_wants_step(const JobFilter *filter, const Job *job, const Step *step)
{
    for (size_t i = 0; i < filter->n_jobs; i++) {
        const JobRef *ref = filter->jobs[i];
        if ((!ref->part_case || (step && ref->step == step->id)) && job_ref_matches(ref, job))
            return true;
    }
    return !filter->n_jobs;
}

static void add_if_wanted(struct job_rows *rows, struct job_row row, const Step *step, const JobFilter *filter)
{
    row.step = step;
    if (step && filter_wants_step(filter, row.job, step))
        VEC_PUSH(rows, row);
}

void filter_add_step_rows(struct job_rows *rows, const struct job_view *view, const JobInfo *info,
                          const JobFilter *filter, enum batch_step_place place, struct arena *arena)
{
    struct job_row row = {.view = view, .job = info->job, .spec = info->spec};
    const Step *batch = NULL;
    if (job_runs_script(info->job, info->spec))
        batch = job_batch_step(info->job, ARENA_NEW(arena, struct batch_step, 1));

    if (place == BATCH_STEP_FIRST)
        add_if_wanted(rows, row, batch, filter);
    for (size_t i = 0; i < info->n_steps; i++)
        add_if_wanted(rows, row, info->steps[i], filter);
    if (place == BATCH_STEP_LAST)
        add_if_wanted(rows, row, batch, filter);
}

static bool refuse_time(const char *text, size_t bad_at, struct error *err)
{
    return FAIL(err, "Invalid time specification (pos=%zu): %s", bad_at, text);
}

bool read_past_time(const char *text, int64_t now, int64_t *date, struct error *err)
{
    size_t bad_at;
    if (!text || parse_date(text, now, DATE_PAST, date, &bad_at))
        return true;
    return refuse_time(text, bad_at, err);
}

bool read_end_time(const char *text, int64_t now, int64_t start, int64_t *date, struct error *err)
{
    size_t bad_at;
    if (!text || parse_end_date(text, now, start, date, &bad_at))
        return true;
    return refuse_time(text, bad_at, err);
}
