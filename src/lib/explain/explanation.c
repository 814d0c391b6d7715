#include "lib/explain/explanation.h"

#include "lib/model/record.h"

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

void explain_component(Explanation *explanation, const Explanation *part)
{
    for (size_t i = 0; i < part->n_blockers; i++) {
        const Blocker *blocker = part->blockers[i];
        struct numbers held_by = {.items = blocker->held_by, .count = blocker->n_held_by};
        explain_blocker(explanation, blocker->resource, &held_by, "for %s: %s", part->job, blocker->text);
    }
    for (size_t i = 0; i < part->n_details; i++)
        explain_detail(explanation, "for %s: %s", part->job, part->details[i]);
}

void explain_sum_up(Explanation *explanation)
{
    static const char *const causes[][2] = {
        {"cpus", "waits for CPUs"},
        {"memory", "waits for memory"},
        {"gpus", "waits for GPUs"},
        {"gpu_memory", "waits for GPU memory"},
        {"gpu_sharing", "waits for a GPU that it may share"},
        {"gpu_links", "waits for linked GPUs"},
        {"near_cores", "waits for cores near its GPUs"},
        {"switches", "waits for nodes that are near each other"},
        {"exclusive_user", "waits for another user to leave a node"},
        {"oversubscribe", "waits for a node whose jobs share CPUs as it does"},
        {"cpu_cap", "waits for its partition's share of a node"},
        {"licenses", "waits for licences"},
        {"imex_channels", "waits for an IMEX channel"},
        {"nodes", "waits for nodes that are out of service"},
        {"components", "waits for room for all its components"},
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
        if (streq(causes[i][0], explanation->blockers[0]->resource))
            summary = causes[i][1];
    record_set_text(&explanation->summary, summary);
}
