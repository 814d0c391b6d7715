#include "daemon/controller/requests/crontab.h"

#include <signal.h>

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/cron.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/tables/crontabs.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/cron.h"
#include "lib/model/crontab.h"
#include "lib/wire/channel.h"

static bool has_parameter(const struct controller *controller, const char *word)
{
    return list_has_ignoring_case(text_or(controller->cluster->settings.cron_parameters, ""), word);
}

static bool check_enabled(const struct call *call)
{
    return has_parameter(call->controller, "enable") ||
           FAIL_HINTED(call->err, "scrontab is disabled on this cluster", "it needs ScronParameters=enable");
}

/* NULL if it has ended for good. */
static struct job *find_recurring_job(const struct controller *controller, const Crontab__Entry *entry)
{
    struct job *job = job_find(controller, entry->job_id);
    return job && job_recurs(job->record) ? job : NULL;
}

bool authorize_get_crontab(const struct call *call)
{
    return call->message->get_crontab == call->caller->uid || caller_is_operator(call) ||
           REFUSE(call->err, ERR_ACCESS_DENIED, "only an operator can read another user's crontab");
}

static void write_with_disabled(const struct controller *controller, const Crontab *crontab, struct buf *out)
{
    SCOPED(numbers, disabled);
    for (size_t i = 0; i < crontab->n_entries; i++) {
        const Crontab__Entry *entry = crontab->entries[i];
        for (size_t at = find_recurring_job(controller, entry) ? entry->n_lines : 0; at < entry->n_lines; at++)
            VEC_PUSH(&disabled, entry->lines[at]);
    }
    numbers_sort_unique(&disabled);
    uint32_t number = 0;
    for (const char *line = crontab->text; *line; number++) {
        size_t size = strcspn(line, "\n");
        size += line[size] == '\n';
        buf_puts(out, numbers_has(&disabled, number) ? "#DISABLED: " : "");
        buf_add(out, line, size);
        line += size;
    }
}

bool handle_get_crontab(const struct call *call)
{
    SCOPED(buf, text);
    const Crontab *stored = crontab_find(call->controller, call->message->get_crontab);
    if (stored)
        write_with_disabled(call->controller, stored, &text);
    Crontab shown = CRONTAB__INIT;
    shown.text = (char *)buf_text(&text);
    call_answer(call, MESSAGE(CRONTAB, crontab, &shown));
    return true;
}

bool validate_put_crontab(const struct call *call)
{
    const Crontab *crontab = call->message->put_crontab;
    size_t lines = 0, size = strlen(crontab->text);
    for (size_t i = 0; i < crontab->n_entries; i++)
        lines += MAX(crontab->entries[i]->n_lines, 1);
    if (size > LARGEST_CRONTAB || crontab->n_entries > MAX_CRONTAB_ENTRIES)
        return REFUSE(call->err, ERR_TOO_LONG, "a crontab can have %d bytes and %d entries", LARGEST_CRONTAB,
                      MAX_CRONTAB_ENTRIES);
    return lines <= size || FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
}

/* A table's jobs are submitted by its owner, so an administrator can only remove another's. */
bool authorize_put_crontab(const struct call *call)
{
    const Crontab *crontab = call->message->put_crontab;
    if (crontab->uid == call->caller->uid || (!*crontab->text && caller_level(call) == PERSON__LEVEL__Administrator))
        return true;
    return REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can change another user's crontab");
}

static bool check_new_jobs(const struct call *call, const Crontab *crontab)
{
    for (size_t i = 0; i < crontab->n_entries; i++) {
        const struct job *job = job_find(call->controller, crontab->entries[i]->job_id);
        if (!job || job->spec->record->uid != crontab->uid || !job_lacks_crontab(job) ||
            job_phase(job->record) != JOB_PENDING)
            return REFUSE(call->err, ERR_INVALID_JOB_ID, "job %u does not wait for this crontab",
                          crontab->entries[i]->job_id);
    }
    return true;
}

static void end_old_jobs(const struct call *call, const Crontab *old)
{
    for (size_t i = 0; old && i < old->n_entries; i++) {
        struct job *job = find_recurring_job(call->controller, old->entries[i]);
        if (!job)
            continue;
        job->record->recurs = false;
        job_touch(call->controller, job);
        if (!job_is_active(job->record) && job_phase(job->record) != JOB_COMPLETING)
            job_cancel(call->controller, job, call->caller->uid);
    }
}

bool handle_put_crontab(const struct call *call)
{
    struct controller *controller = call->controller;
    const Crontab *crontab = call->message->put_crontab;
    if ((*crontab->text && !check_enabled(call)) || !check_new_jobs(call, crontab))
        return false;
    end_old_jobs(call, crontab_find(controller, crontab->uid));
    for (size_t i = 0; i < crontab->n_entries; i++) {
        struct job *job = job_find(controller, crontab->entries[i]->job_id);
        job->record->recurs = true;
        job->record->not_before = cron_next_start(controller, job->spec->record);
        job_touch(controller, job);
        job_review_soon(controller, job);
    }
    batch_put_crontab(commit_batch(controller), crontab);
    crontab_put(controller, record_clone(crontab));
    call_done(call, "");
    return true;
}

bool crontab_check_submit(const struct call *call)
{
    const Submit *submit = call->message->submit;
    struct cron cron;
    for (size_t i = 0; i < submit->n_components; i++)
        if (*submit->spec->cron || *submit->components[i]->cron)
            return FAIL(call->err, "A crontab's job cannot be heterogeneous");
    if (!*submit->spec->cron)
        return true;
    if (submit->spec->kind != JOB_KIND__BATCH || *submit->spec->array)
        return FAIL(call->err, "A crontab's job must be a single batch job");
    return check_enabled(call) && cron_parse(submit->spec->cron, &cron, call->err);
}

bool crontab_allows_change(const struct call *call, const struct job *job, const JobRef *ref, struct error *err)
{
    const ChangeJobs *request = call->message->change_jobs;
    ChangeJobs__Action action = request->action;
    if (!*job->spec->record->cron)
        return true;
    bool kills =
        action == CHANGE_JOBS__ACTION__CANCEL || (action == CHANGE_JOBS__ACTION__SIGNAL && request->signal == SIGKILL);
    bool ends_job = kills && (!ref || !ref->part_case || ref->step == STEP_BATCH);
    if (ends_job && !request->cron && job_recurs(job->record) && has_parameter(call->controller, "explicit_scancel"))
        return FAIL(err, "Cannot cancel scrontab jobs without --cron flag");
    if (kills || action == CHANGE_JOBS__ACTION__SIGNAL || action == CHANGE_JOBS__ACTION__SUSPEND ||
        action == CHANGE_JOBS__ACTION__RESUME || action == CHANGE_JOBS__ACTION__NOTIFY)
        return true;
    if (job_recurs(job->record) && (action == CHANGE_JOBS__ACTION__REQUEUE ||
                                    (action == CHANGE_JOBS__ACTION__RELEASE && job->record->hold != REASON__None)))
        return true;
    return FAIL_HINTED(err, "Cannot modify scrontab jobs through scontrol", "change its entry with `scrontab -e`");
}
