#include "lib/base/dates.h"
#include "lib/explain/internal.h"

Explanation *explanation_new(const Job *job, const JobSpec *spec)
{
    SCOPED(buf, label);
    Explanation *explanation = record_new(&explanation__descriptor);
    job_format_id(&label, job);
    explanation->job_id = job->id;
    record_set_text(&explanation->job, buf_text(&label));
    record_set_text(&explanation->name, spec->name);
    record_set_text(&explanation->user, spec->user);
    record_set_text(&explanation->state, state_name(job_shown_state(job)));
    record_set_text(&explanation->reason, job_reason_name(job));
    return explanation;
}

void explain_detail(Explanation *explanation, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    RECORD_APPEND(explanation, details, xstrdup(buf_text(&text)));
}

void explain_blocker(Explanation *explanation, const char *resource, const struct numbers *held_by, const char *format,
                     ...)
{
    SCOPED(buf, text);
    struct numbers ids = {0};
    Blocker *blocker = record_new(&blocker__descriptor);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    for (size_t i = 0; held_by && i < held_by->count; i++)
        VEC_PUSH(&ids, held_by->items[i]);
    numbers_sort_unique(&ids);
    RECORD_BORROW(blocker, held_by, &ids); /* and takes over */
    record_set_text(&blocker->resource, resource);
    record_set_text(&blocker->text, buf_text(&text));
    RECORD_APPEND(explanation, blockers, blocker);
}

void explain_sum_up(Explanation *explanation)
{
    static const char *const causes[][2] = {
        {"cpus", "waits for CPUs"},
        {"memory", "waits for memory"},
        {"gpus", "waits for GPUs"},
        {"gpu_links", "waits for linked GPUs"},
        {"near_cores", "waits for cores near its GPUs"},
        {"switches", "waits for nodes that are near each other"},
        {"licenses", "waits for licences"},
        {"nodes", "waits for nodes that are out of service"},
        {"priority", "waits its turn"},
        {"hold", "is held"},
        {"dependency", "waits for other jobs"},
        {"gres", "waits for a generic resource"},
        {"array_limit", "waits for other tasks of its array"},
        {"begin_time", "waits for its start time"},
        {"partition", "is kept back by its partition"},
        {"limit", "is at a limit"},
        {"requeue_delay", "waits before it runs again"},
        {"recovery", "waits for the nodes to report"},
    };
    const char *summary = "waits";
    for (size_t i = 0; explanation->n_blockers && i < COUNT(causes); i++)
        summary = streq(causes[i][0], explanation->blockers[0]->resource) ? causes[i][1] : summary;
    record_set_text(&explanation->summary, summary);
}

void format_moment(struct buf *out, int64_t time, int64_t now)
{
    format_date_iso(out, time);
    if (time <= now)
        return;
    buf_puts(out, " (in ");
    format_seconds(out, time - now, SPAN_SHORT);
    buf_puts(out, ")");
}

void format_job_ids(struct buf *out, const struct numbers *ids)
{
    enum { MAX_NAMED = 3 };
    size_t named = ids->count > MAX_NAMED + 1 ? MAX_NAMED : ids->count;
    for (size_t i = 0; i < named; i++)
        buf_printf(out, "%s%u",
                   !i                    ? (ids->count > 1 ? "jobs " : "job ")
                   : i + 1 == ids->count ? " and "
                                         : ", ",
                   ids->items[i]);
    if (named < ids->count)
        buf_printf(out, " and %zu more", ids->count - named);
}

void format_totals(struct buf *out, struct totals totals)
{
    buf_printf(out, "%u CPU%s%s", totals.cpus, totals.cpus == 1 ? "" : "s", totals.gpus ? ", " : " and ");
    format_megabytes(out, totals.mem_mb);
    if (totals.gpus)
        buf_printf(out, " and %u GPU%s", totals.gpus, totals.gpus == 1 ? "" : "s");
    if (totals.nodes > 1)
        buf_printf(out, " on %u nodes", totals.nodes);
}

bool inquiry_hides(const struct inquiry *inquiry, uint32_t id)
{
    return inquiry->is_private && inquiry->is_private(inquiry->context, id);
}

bool format_known_jobs(struct buf *out, const struct inquiry *inquiry, const struct numbers *ids)
{
    SCOPED(numbers, known);
    VEC_EACH (id, ids)
        if (!inquiry_hides(inquiry, *id))
            VEC_PUSH(&known, *id);
    format_job_ids(out, &known);
    if (known.count < ids->count)
        buf_puts(out, known.count ? ", and other users' jobs," : "other users' jobs");
    return ids->count > 1 || !known.count;
}

void explain_hide_private(const struct inquiry *inquiry, Explanation *explanation)
{
    for (size_t i = 0; i < explanation->n_blockers; i++) {
        Blocker *blocker = explanation->blockers[i];
        size_t kept = 0;
        for (size_t j = 0; j < blocker->n_held_by; j++)
            if (!inquiry_hides(inquiry, blocker->held_by[j]))
                blocker->held_by[kept++] = blocker->held_by[j];
        blocker->n_held_by = kept;
    }
}
