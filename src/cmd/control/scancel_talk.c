#include "cmd/control/scancel_talk.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/common/output.h"
#include "lib/base/ranges.h"
#include "lib/model/filter.h"

struct refs {
    JobRef **items;
    size_t count, capacity;
};

static void refs_done(struct refs *refs)
{
    VEC_FREE(refs);
}

static void format_ref(struct buf *out, const JobRef *ref)
{
    buf_number(out, ref->id);
    if (ref->component_case)
        buf_printf(out, "+%u", ref->offset);
    if (ref->n_tasks) {
        buf_puts(out, ref->n_tasks > 1 ? "_[" : "_");
        ranges_format(out, ref->tasks, ref->n_tasks);
        buf_puts(out, ref->n_tasks > 1 ? "]" : "");
    }
    if (ref->part_case) {
        buf_puts(out, ".");
        step_format_id(out, ref->step);
    }
}

static void announce(const ChangeJobs *request, const JobRef *ref)
{
    SCOPED(buf, id);
    const char *kind = "job";
    format_ref(&id, ref);
    if (ref->part_case)
        kind = "step";
    else if (request->full || request->batch)
        kind = request->full ? "full job" : "batch job";
    if (request->action == CHANGE_JOBS__ACTION__CANCEL)
        say("Terminating %s %s", kind, id.data);
    else
        say("Signal %u to %s %s", request->signal, kind, id.data);
}

/* " KEY=VALUE" for each of the filters but the ids. */
static void describe_filters(struct buf *out, const struct filter_options *options)
{
    const char *const filters[][2] = {
        {"account", options->accounts}, {"job_name", options->names},
        {"nodelist", options->nodes},   {"partition", options->partitions},
        {"qos", options->qos},          {"reservation", options->reservations},
        {"state", options->states},     {"user_name", options->me ? text_or(getenv("USER"), "me") : options->users},
        {"wckey", options->wckeys},
    };
    for (size_t i = 0; i < COUNT(filters); i++)
        if (filters[i][1])
            buf_printf(out, " %s=%s", filters[i][0], filters[i][1]);
}

static bool is_agreed(const JobRef *ref, const struct job_row *row)
{
    char *line = NULL;
    size_t capacity = 0;
    int letter = 0;
    while (letter != 'y' && letter != 'n') {
        SCOPED(buf, question);
        buf_printf(&question, "Cancel %s_id=", ref->part_case ? "step" : "job");
        if (row->tasks)
            buf_printf(&question, "%u_[%s]", ref->id, row->tasks);
        else
            format_ref(&question, ref);
        buf_puts(&question, " name=");
        buf_puts_printable(&question, row->spec->name);
        buf_puts(&question, " partition=");
        buf_puts_printable(&question, job_partition(row->job, row->spec));
        buf_puts(&question, " [y/n]? ");
        print(&question);
        letter = getline(&line, &capacity, stdin) < 0 ? 'n' : tolower((unsigned char)*line);
    }
    free(line);
    return letter == 'y';
}

static JobRef *ref_of_row(struct arena *arena, const struct job_row *row, bool is_whole)
{
    SCOPED(buf, id);
    JobRef *ref = ARENA_NEW(arena, JobRef, 1);
    if (row->tasks)
        buf_printf(&id, "%u_[%s]", row->job->array_id, row->tasks);
    else if (is_whole)
        buf_number(&id, row->job->het_id);
    else
        job_format_id(&id, row->job);
    return job_ref_parse(arena, id.data, ref) ? ref : NULL;
}

/* A filter that names no job and no user leaves out the jobs that the caller may not change. */
static bool is_meant(const ChangeJobs *request, const JobInfo *info)
{
    const JobFilter *filter = request->filter;
    if (job_has_ended(info->job))
        return false;
    if (request->action == CHANGE_JOBS__ACTION__SIGNAL && request->signal != SIGKILL && !job_is_active(info->job) &&
        !filter->n_jobs)
        return false;
    return filter->n_jobs || filter->n_uids || geteuid() == 0 || geteuid() == info->spec->uid;
}

/* `named` is one of the filter's ids, or NULL if it has none. Returns how many jobs it has found, or -1. */
static ssize_t choose(struct scancel_talk *talk, JobRef *named, struct refs *chosen, struct error *err)
{
    SCOPED(job_listing, listing);
    SCOPED(job_rows, rows);
    JobFilter filter = *talk->request->filter;
    filter.jobs = &named;
    filter.n_jobs = named != NULL;
    ListJobs list = LIST_JOBS__INIT;
    list.filter = &filter;
    if (!client_list(talk->client, MESSAGE(LIST_JOBS, list_jobs, &list), &listing, err))
        return err->code == ERR_INVALID_JOB_ID ? 0 : -1;
    VEC_EACH (info, &listing.jobs)
        if (is_meant(talk->request, *info))
            VEC_PUSH(&rows, (struct job_row){.view = &listing.view, .job = (*info)->job, .spec = (*info)->spec});
    size_t found = rows.count;
    job_rows_fold(&rows, &filter, &talk->client->arena);
    uint32_t whole_id = 0; /* the first component of a heterogeneous job stands for them all */
    VEC_EACH (row, &rows) {
        if (whole_id && row->job->het_id == whole_id)
            continue;
        whole_id = row->job->id == row->job->het_id && !(named && named->component_case) ? row->job->id : 0;
        JobRef *ref = ref_of_row(&talk->client->arena, row, whole_id != 0);
        if (ref && named && named->part_case) {
            ref->part_case = named->part_case;
            ref->step = named->step;
        }
        if (ref && (!talk->asks || is_agreed(ref, row)))
            VEC_PUSH(chosen, ref);
    }
    return (ssize_t)found;
}

bool scancel_talk(struct scancel_talk *talk, bool *has_any, struct error *err)
{
    SCOPED(buf, filters);
    SCOPED(refs, chosen);
    JobFilter *filter = talk->request->filter;
    describe_filters(&filters, talk->options);
    for (size_t i = 0; i < MAX(filter->n_jobs, 1); i++) {
        JobRef *named = filter->n_jobs ? filter->jobs[i] : NULL;
        ssize_t found = talk->asks || filters.size ? choose(talk, named, &chosen, err) : 0;
        if (found < 0)
            return false;
        if (named && !found && !filters.size)
            VEC_PUSH(&chosen, named);
        talk->told += (size_t)found;
    }
    if (talk->is_verbose && filters.size && !talk->told)
        say("error: No active jobs match ALL job filters, including:%s", filters.data);
    VEC_EACH (ref, &chosen)
        if (talk->is_verbose)
            announce(talk->request, *ref);
    *has_any = !talk->asks || chosen.count;
    if (talk->asks) {
        filter->jobs = arena_copy(&talk->client->arena, chosen.items, chosen.count * sizeof(JobRef *));
        filter->n_jobs = chosen.count;
    }
    return true;
}
