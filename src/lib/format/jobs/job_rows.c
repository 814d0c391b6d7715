#include "lib/format/jobs/job_rows.h"

#include "lib/base/ranges.h"

void job_rows_done(struct job_rows *rows)
{
    VEC_FREE(rows);
}

/* These three reasons differ only in a task's place in the queue. */
static Reason kind_of_wait(Reason reason)
{
    if (reason == REASON__Resources || reason == REASON__Priority || reason == REASON__JobArrayTaskLimit)
        return REASON__None;
    return reason;
}

static bool may_fold(const struct job_row *row)
{
    return row->job->array_id && row->job->state == JOB_STATE__PENDING && !row->job->attempt && !row->step;
}

static bool wait_alike(const struct job_row *a, const struct job_row *b)
{
    if (!may_fold(b) || a->job->array_id != b->job->array_id)
        return false;
    if (a->job->hold != b->job->hold || kind_of_wait(a->job->reason) != kind_of_wait(b->job->reason))
        return false;
    if (a->spec == b->spec)
        return true;
    /* One of them has been changed, perhaps in nothing that a row shows. */
    return a->job->time_limit_min == b->job->time_limit_min && streq(a->spec->name, b->spec->name) &&
           streq(a->spec->partition, b->spec->partition);
}

/* Slurm writes "1-13:2" only for more than five tasks, over a span of more than ten. */
static void write_tasks(struct buf *out, const struct numbers *tasks)
{
    const uint32_t *task = tasks->items;
    uint32_t last = task[tasks->count - 1];
    uint32_t stride = tasks->count > 5 && last - task[0] > 10 ? task[1] - task[0] : 0;
    for (size_t i = 1; stride && i < tasks->count; i++)
        if (task[i] - task[i - 1] != stride)
            stride = 0;
    if (stride > 1)
        buf_printf(out, "%u-%u:%u", task[0], last, stride);
    else
        ranges_format(out, task, tasks->count);
}

/* Takes the later rows that wait like the first, leaving them with no job. */
static void gather(struct job_row *first, const struct job_row *end, bool by_task, struct arena *arena)
{
    SCOPED(numbers, tasks);
    SCOPED(buf, text);
    VEC_PUSH(&tasks, first->job->array_task);
    for (struct job_row *row = first + 1; row < end && (!row->job || row->job->array_id == first->job->array_id);
         row++) {
        if (row->job && wait_alike(first, row)) {
            VEC_PUSH(&tasks, row->job->array_task);
            row->job = NULL;
        }
    }
    if (tasks.count == 1 && (by_task || first->job->array_task != first->spec->array_max))
        return;
    write_tasks(&text, &tasks);
    if (first->spec->array_throttle)
        buf_printf(&text, "%%%u", first->spec->array_throttle);
    first->tasks = arena_strdup(arena, text.data);
}

void job_rows_fold(struct job_rows *rows, const JobFilter *filter, struct arena *arena)
{
    bool by_task = false;
    for (size_t i = 0; i < filter->n_jobs; i++)
        if (filter->jobs[i]->n_tasks)
            by_task = true;
    size_t kept = 0;
    VEC_EACH (row, rows) {
        if (row->job && may_fold(row))
            gather(row, rows->items + rows->count, by_task, arena);
        if (row->job)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

size_t job_rows_count_complete(const struct job_rows *rows)
{
    size_t complete = rows->count;
    uint32_t array_id = rows->count ? rows->items[rows->count - 1].job->array_id : 0;
    if (array_id && rows->items[0].job->array_id == array_id && may_fold(rows->items))
        return 0;
    for (size_t at = rows->count; array_id && at-- && rows->items[at].job->array_id == array_id;)
        if (may_fold(&rows->items[at]))
            complete = at;
    return complete;
}
