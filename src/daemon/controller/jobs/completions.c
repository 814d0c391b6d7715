#include "daemon/controller/jobs/completions.h"

#include <sys/wait.h>

#include "lib/base/dates.h"
#include "lib/base/hostlist.h"

struct completions {
    struct buf held, sealed;
};

struct completions *completions_new(void)
{
    return xcalloc(1, sizeof(struct completions));
}

void completions_free(struct completions *completions)
{
    buf_done(&completions->held);
    buf_done(&completions->sealed);
    free(completions);
}

static void add_text(struct buf *line, const char *key, const char *text)
{
    buf_printf(line, "%s=", key);
    buf_puts_printable(line, text);
    buf_puts(line, " ");
}

static void add_time(struct buf *line, const char *key, int64_t time)
{
    buf_printf(line, "%s=", key);
    format_date(line, time, "unknown");
    buf_puts(line, " ");
}

static void add_nodes(struct buf *line, const Job *record)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    for (size_t i = 0; i < record->n_node_allocs; i++)
        VEC_PUSH(&names, record->node_allocs[i]->node);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PROGRAMS);
    add_text(line, "NodeList", text_or(buf_text(&list), "(null)"));
    buf_printf(line, "NodeCnt=%zu ProcCnt=%u ", record->n_node_allocs,
               record->n_node_allocs ? job_given(record).cpus : 0);
}

static void add_exit_code(struct buf *line, const char *key, uint32_t status)
{
    buf_printf(line, "%s=%d:%d ", key, WIFEXITED(status) ? WEXITSTATUS(status) : 0,
               WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

void completion_note(struct controller *controller, const struct job *job)
{
    const struct settings *site = &controller->cluster->settings;
    if (!*site->history.completion_log)
        return;
    SCOPED(tres_list, tres);
    SCOPED(buf, text);
    struct buf *line = &controller->completions->held;
    const Job *record = job->record;
    const JobSpec *spec = job->spec->record;
    buf_printf(line, "JobId=%u UserId=%s(%u) GroupId=%s(%u) ", record->id, spec->user, spec->uid, spec->group,
               spec->gid);
    add_text(line, "Name", spec->name);
    add_text(line, "JobState", state_name(record->requeue_next ? JOB_STATE__PENDING : record->state));
    add_text(line, "Partition", job_partition(record, spec));
    if (record->time_limit_min == UNLIMITED)
        add_text(line, "TimeLimit", "UNLIMITED");
    else
        buf_printf(line, "TimeLimit=%u ", record->time_limit_min);
    add_time(line, "StartTime", record->start_time ? record->start_time : record->end_time);
    add_time(line, "EndTime", record->end_time);
    add_nodes(line, record);
    add_text(line, "WorkDir", spec->work_dir);
    add_text(line, "ReservationName", spec->reservation);
    tres_of_job(&tres, record, spec);
    tres_format(&text, &tres);
    add_text(line, "Tres", buf_text(&text));
    add_text(line, "Account", spec->account);
    add_text(line, "QOS", spec->qos);
    add_text(line, "WcKey", spec->wckey);
    add_text(line, "Cluster", site->name);
    add_time(line, "SubmitTime", record->submit_time);
    add_time(line, "EligibleTime", record->eligible_time);
    if (record->array_id)
        buf_printf(line, "ArrayJobId=%u ArrayTaskId=%u ", record->array_id, record->array_task);
    add_exit_code(line, "DerivedExitCode", record->derived_status);
    add_exit_code(line, "ExitCode", record->status);
    buf_puts(line, "\n");
}

void completions_seal(struct controller *controller)
{
    struct completions *completions = controller->completions;
    buf_done(&completions->sealed);
    completions->sealed = completions->held;
    completions->held = (struct buf){0};
}

void completions_write_sealed(struct controller *controller)
{
    const char *path = controller->cluster->settings.history.completion_log;
    if (controller->completions->sealed.size)
        controller->io->log_completions(controller->io->context, path, &controller->completions->sealed);
}
