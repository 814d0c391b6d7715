#include "daemon/controller/jobs/mail.h"

#include <ctype.h>
#include <sys/wait.h>

#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/tables/jobs.h"

enum { MAIL_TIMEOUT_S = 60 };

static bool wants(const struct controller *controller, const struct job *job, enum mail_type type)
{
    return (job->spec->record->mail_type & type) && !job_is_follower(job->record) &&
           *controller->cluster->settings.hooks.mail;
}

/* Unless it asks for one about each task, an array has one mail for all. */
static bool sums_up(const struct job *job)
{
    return job->record->array_id && !(job->spec->record->mail_type & MAIL_ARRAY_TASKS);
}

/* A mail program takes a word that starts with a dash for an option, and one with | or / for a command or a file. */
static bool is_address(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(at == text ? "_" : "_.@+-=%'", *at))
            return false;
    return true;
}

static void add_addresses(const struct controller *controller, const JobSpec *spec, SiteProgram *program)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    SCOPED(buf, list);
    const char *domain = controller->cluster->settings.hooks.mail_domain;
    text_split(&arena, text_or(spec->mail_user, spec->user), ", ", &addresses);
    VEC_EACH (address, &addresses) {
        bool bare = *domain && !strchr(*address, '@');
        if (is_address(*address))
            buf_printf(&list, "%s%s%s%s", list.size ? "," : "", *address, bare ? "@" : "", bare ? domain : "");
    }
    RECORD_APPEND(program, arguments, xstrdup(text_or(buf_text(&list), spec->user)));
}

static void send_mail(struct controller *controller, const struct job *job, const char *event, const char *rest)
{
    SCOPED(arena, arena);
    SCOPED(buf, subject);
    const Job *record = job->record;
    SiteProgram *program = site_program_add(controller, job, SITE_MAIL, controller->cluster->settings.hooks.mail);
    if (sums_up(job))
        buf_printf(&subject, "Slurm Array Summary Job_id=%u_* (%u) Name=", record->array_id, record->array_id);
    else if (record->array_id)
        buf_printf(&subject, "Slurm Array Task Job_id=%u_%u (%u) Name=", record->array_id, record->array_task,
                   record->id);
    else
        buf_printf(&subject, "Slurm Job_id=%u Name=", record->id);
    buf_puts_printable(&subject, job->spec->record->name);
    buf_printf(&subject, " %s%s", event, rest);
    program->timeout_s = MIN(program->timeout_s, MAIL_TIMEOUT_S);
    RECORD_APPEND(program, arguments, xstrdup("-s"));
    RECORD_APPEND(program, arguments, xstrdup(subject.data));
    add_addresses(controller, job->spec->record, program);
    RECORD_APPEND(program, environment, xstrdup(arena_printf(&arena, "SLURM_JOB_MAIL_TYPE=%s", event)));
    RECORD_APPEND(program, environment, xstrdup(arena_printf(&arena, "SLURM_JOB_STATE=%s", state_name(record->state))));
}

static bool is_first_to_start(const struct job *job)
{
    for (const struct job *task = job->submission->jobs; task < job->submission->jobs + job->submission->count; task++)
        if (task->record->attempt || (task != job && task->record->start_time))
            return false;
    return true;
}

void mail_begin(struct controller *controller, const struct job *job)
{
    SCOPED(buf, rest);
    if (!wants(controller, job, MAIL_BEGIN) || (sums_up(job) && !is_first_to_start(job)))
        return;
    if (!sums_up(job)) {
        buf_puts(&rest, ", Queued time ");
        format_seconds(&rest, job->record->start_time - job->record->submit_time, SPAN_FULL);
    }
    send_mail(controller, job, "Began", buf_text(&rest));
}

static void add_run_time(struct buf *out, const struct controller *controller, const Job *record)
{
    buf_puts(out, ", Run time ");
    format_seconds(out, job_elapsed_s(record, now_s(controller)), SPAN_FULL);
}

/* Returns whether all went well. */
static bool describe_array(const struct submission *submission, struct buf *out)
{
    JobState state = submission->jobs->record->state;
    uint32_t least = UINT8_MAX, most = 0;
    bool mixed = false;
    for (const struct job *task = submission->jobs; task < submission->jobs + submission->count; task++) {
        least = MIN(least, WEXITSTATUS(task->record->status));
        most = MAX(most, WEXITSTATUS(task->record->status));
        mixed |= task->record->state != state;
    }
    buf_printf(out, ", %s, ExitCode [%u-%u]", mixed ? "Mixed" : state_name(state), least, most);
    return !mixed && (state == JOB_STATE__COMPLETED || state == JOB_STATE__CANCELLED);
}

void mail_end(struct controller *controller, const struct job *job)
{
    SCOPED(buf, rest);
    const Job *record = job->record;
    if (!job->spec->record->mail_type || (sums_up(job) && job->submission->unfinished))
        return;
    bool well = record->state == JOB_STATE__COMPLETED || record->state == JOB_STATE__CANCELLED;
    if (sums_up(job))
        well = describe_array(job->submission, &rest);
    else
        add_run_time(&rest, controller, record);
    /* Each run of a crontab's job ends as any job does. */
    bool is_requeued = record->requeue_next && (!record->recurs || record->state == JOB_STATE__REQUEUED);
    if (!sums_up(job) && !is_requeued)
        buf_printf(&rest, ", %s, ExitCode %u", state_name(record->state), WEXITSTATUS(record->status));
    if (record->state == JOB_STATE__TIMEOUT && wants(controller, job, MAIL_TIME_LIMIT))
        send_mail(controller, job, "Reached time limit", rest.data);
    if (is_requeued) {
        if (wants(controller, job, MAIL_REQUEUE))
            send_mail(controller, job, "Requeued", rest.data);
    } else if (wants(controller, job, MAIL_END) || (!well && wants(controller, job, MAIL_FAIL))) {
        send_mail(controller, job, well ? "Ended" : "Failed", rest.data);
    }
}

void mail_invalid_dependency(struct controller *controller, const struct job *job)
{
    if (wants(controller, job, MAIL_INVALID_DEPEND) && (!sums_up(job) || job == job->submission->jobs))
        send_mail(controller, job, "Invalid dependency", "");
}

int64_t mail_about_time(struct controller *controller, struct job *job)
{
    static const struct {
        uint32_t percent;
        enum mail_type type;
    } marks[] = {{50, MAIL_TIME_LIMIT_50}, {80, MAIL_TIME_LIMIT_80}, {90, MAIL_TIME_LIMIT_90}};
    SCOPED(arena, arena);
    Job *record = job->record;
    int64_t now = now_s(controller);
    if (!job->spec->record->mail_type || record->state != JOB_STATE__RUNNING || record->time_limit_min == UNLIMITED ||
        record->configuring || sums_up(job))
        return NEVER;
    for (size_t i = 0; i < COUNT(marks); i++) {
        SCOPED(buf, rest);
        int64_t due =
            record->start_time + record->suspended_s + (int64_t)record->time_limit_min * 60 * marks[i].percent / 100;
        if (marks[i].percent <= record->mailed_percent || !wants(controller, job, marks[i].type))
            continue;
        if (due > now)
            return due;
        record->mailed_percent = marks[i].percent;
        job_touch(controller, job);
        add_run_time(&rest, controller, record);
        send_mail(controller, job, arena_printf(&arena, "Reached %u%% of time limit", marks[i].percent), rest.data);
    }
    return NEVER;
}
