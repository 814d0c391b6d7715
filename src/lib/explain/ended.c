#include "lib/explain/ended.h"

#include "lib/explain/shared_gpus.h"
#include "lib/model/xids.h"
#include <signal.h>
#include <sys/wait.h>

#include "lib/base/dates.h"
#include "lib/explain/running.h"
#include "lib/explain/words.h"

static void format_signal(struct buf *out, int number)
{
    buf_printf(out, "signal %d (SIG%s, %s)", number, text_or(sigabbrev_np(number), "?"),
               text_or(sigdescr_np(number), "unknown"));
}

/* A shell reports a command that a signal killed as 128 plus its number. */
static void format_status(struct buf *out, uint32_t status)
{
    enum { NOT_RUNNABLE = 126, NOT_FOUND = 127, SIGNALLED = 128 };
    int code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) {
        buf_puts(out, "was killed by ");
        format_signal(out, WTERMSIG(status));
        return;
    }
    buf_printf(out, "exited with code %d", code);
    if (code == NOT_FOUND)
        buf_puts(out, ", which is a shell's for a command that was not found");
    else if (code == NOT_RUNNABLE)
        buf_puts(out, ", which is a shell's for a file that cannot be run");
    if (code > SIGNALLED && code < SIGNALLED + SIGRTMIN) {
        buf_puts(out, ", which is a shell's for a command killed by ");
        format_signal(out, code - SIGNALLED);
    }
}

static void format_cancellation(struct buf *out, const Job *job, const char *canceller)
{
    if (job->canceller_case)
        buf_printf(out, "was cancelled by %s", canceller);
    else if (job->reason == REASON__DependencyNeverSatisfied)
        buf_puts(out, "was cancelled, since a job that it depended on did not end as it required");
    else
        buf_printf(out, "was cancelled, since %s",
                   text_or(job->failure, "its srun or salloc was interrupted or went away"));
}

static const char *stop_words(StopCause cause)
{
    switch (cause) {
    case STOP_CAUSE__WAIT_TIME:
        return "they outlived its first task by more than --wait or WaitTime allows";
    case STOP_CAUSE__TASK_FAILURE:
        return "one of its tasks had failed";
    default:
        return "it had lost one of its nodes";
    }
}

/* The last step whose tasks srun ended, or NULL. */
static const Step *find_stopped_step(const JobInfo *info)
{
    for (size_t i = info->n_steps; i--;)
        if (info->steps[i]->stop_cause)
            return info->steps[i];
    return NULL;
}

static void format_stop(struct buf *out, const Step *step)
{
    buf_printf(out, "srun killed the remaining tasks of step %u.", step->job_id);
    step_format_id(out, step->id);
    buf_printf(out, ", since %s", stop_words(step->stop_cause));
}

/* Whether the job ended with the status of a step whose tasks srun had ended. */
static bool failed_by_stop(const JobInfo *info)
{
    const Step *step = find_stopped_step(info);
    return step && info->job->state == JOB_STATE__FAILED &&
           status_as_exit_code(step->status) == status_as_exit_code(info->job->status);
}

static void tell_stop(const JobInfo *info, Explanation *explanation)
{
    SCOPED(buf, text);
    const Step *step = find_stopped_step(info);
    if (!step || failed_by_stop(info))
        return;
    format_stop(&text, step);
    explain_detail(explanation, "%s", text.data);
}

/* Its supervisor says how far over it was, which it does not for the machine's own memory. */
static bool is_over_gpu_part(const Job *job)
{
    return job->state == JOB_STATE__OUT_OF_MEMORY && *job->failure;
}

static void format_cause(struct buf *out, const JobInfo *info, const char *canceller)
{
    const Job *job = info->job;
    if (job->state == JOB_STATE__COMPLETED) {
        buf_puts(out, "completed");
    } else if (job->state == JOB_STATE__CANCELLED) {
        format_cancellation(out, job, canceller);
    } else if (job->state == JOB_STATE__PREEMPTED) {
        buf_printf(out, "was preempted for job %u", job->preempted_by);
    } else if (job->state == JOB_STATE__TIMEOUT && *job->failure) {
        buf_printf(out, "was stopped, since %s", job->failure);
    } else if (job->state == JOB_STATE__TIMEOUT) {
        buf_puts(out, "reached its time limit of ");
        format_minutes(out, job->time_limit_min, SPAN_FULL);
        buf_puts(out, info->spec->time_limit_min ? "" : ", which is the site's since it gave no --time");
    } else if (job->state == JOB_STATE__OUT_OF_MEMORY) {
        buf_puts(out, is_over_gpu_part(job) ? "ran out of GPU memory" : "ran out of memory");
    } else if (job->state == JOB_STATE__DEADLINE) {
        buf_puts(out, "could not start in time to end by its --deadline");
    } else if (job->state == JOB_STATE__REQUEUED) {
        buf_puts(out, "was requeued");
    } else if (*job->failure) {
        buf_printf(out, "%s: %s", job->state == JOB_STATE__NODE_FAIL ? "was lost" : "could not start", job->failure);
    } else if (failed_by_stop(info)) {
        buf_puts(out, "failed: ");
        format_stop(out, find_stopped_step(info));
    } else {
        buf_printf(out, "failed: %s ", info->spec->kind == JOB_KIND__BATCH ? "its script" : "its command");
        format_status(out, job->status);
    }
}

static void tell_first_failure(const JobInfo *info, Explanation *explanation)
{
    SCOPED(buf, text);
    const Step *first = NULL;
    for (size_t i = 0; i < info->n_steps; i++) {
        const Step *step = info->steps[i];
        if (step->first_failure && (!first || step->first_failure->time_ms < first->first_failure->time_ms))
            first = step;
    }
    if (!first)
        return;
    buf_printf(&text, "task %u of step %u.", first->first_failure->rank, info->job->id);
    step_format_id(&text, first->id);
    buf_printf(&text, " (%s) on %s: it ", first->name, first->first_failure->node);
    if (first->state == JOB_STATE__OUT_OF_MEMORY)
        buf_puts(&text, "ran out of memory");
    else
        format_status(&text, first->first_failure->status);
    explain_detail(explanation, "the first task to fail was %s", text.data);
}

static void tell_memory(const JobInfo *info, Explanation *explanation)
{
    SCOPED(buf, text);
    Usage usage;
    usage_of_job(&usage, info);
    if (!usage.total_rss_kb)
        return;
    bool over = usage.total_rss_kb / 1024 > job_given(info->job).mem_mb;
    format_megabytes(&text, divide_up(usage.total_rss_kb, 1024));
    buf_puts(&text, info->job->mem_basis ? ", against a limit of " : "; it named no amount, and its share was ");
    format_megabytes(&text, job_given(info->job).mem_mb);
    bool ran_out = info->job->state == JOB_STATE__OUT_OF_MEMORY && !is_over_gpu_part(info->job);
    if (ran_out && info->job->mem_basis)
        buf_puts(&text, "; ask for more");
    else if (ran_out)
        buf_puts(&text, "; such jobs die first when a node runs out, so give --mem");
    else if (over)
        buf_puts(&text, ", which was not enforced");
    explain_detail(explanation, "the most memory that it was seen to use was %s", text.data);
}

static void explain_xid(Explanation *explanation, const char *node, const Gpu *gpu)
{
    if (!gpu->use || !gpu->use->n_xids)
        return;
    uint32_t xid = gpu->use->xids[0];
    struct xid_rule rule = xid_rule(xid, "");
    if (rule.effect == XID_HARMLESS)
        explain_detail(explanation, "GPU %u of %s reported Xid %u, which is mostly a fault in the program", gpu->index,
                       node, xid);
    else
        explain_detail(explanation, "GPU %u of %s reported Xid %u: %s", gpu->index, node, xid, rule.meaning);
}

void explain_ended(const JobInfo *info, const char *canceller, Explanation *explanation)
{
    SCOPED(buf, cause);
    SCOPED(buf, when);
    const Job *job = info->job;
    format_cause(&cause, info, canceller);
    record_set_text(&explanation->summary, cause.data);
    format_date_iso(&when, job->end_time);
    buf_puts(&when, job->n_node_allocs ? ", after running for " : ", before it had started");
    if (job->n_node_allocs)
        format_seconds(&when, job_elapsed_s(job, job->end_time), SPAN_SHORT);
    explain_detail(explanation, "that was at %s", when.data);
    if (*job->restart_cause)
        explain_detail(explanation, "it had been started again: %s", job->restart_cause);
    if (job->short_runs > 1)
        explain_detail(explanation, "each of its %u runs before this one had gone back to the queue within a minute",
                       job->short_runs);
    if (*job->left_behind)
        explain_detail(explanation, "some of its processes could not be killed, and their node was drained: %s",
                       job->left_behind);
    if (is_over_gpu_part(job))
        explain_detail(explanation, "%s", job->failure);
    if (info->spec->rebuilt)
        explain_detail(explanation, "%s", info->spec->admin_comment);
    tell_first_failure(info, explanation);
    tell_stop(info, explanation);
    tell_memory(info, explanation);
    explain_own_gpu_use(job, explanation);
    explain_mig_slices(job, explanation);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        const NodeAlloc *node_alloc = job->node_allocs[i];
        for (size_t j = 0; j < node_alloc->n_gpus; j++)
            explain_xid(explanation, node_alloc->node, node_alloc->gpus[j]);
        if (job->completing && !node_alloc->ended)
            explain_detail(explanation, "it keeps its part of %s until its last process there has gone",
                           node_alloc->node);
    }
}
