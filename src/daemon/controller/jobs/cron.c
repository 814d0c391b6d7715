#include "daemon/controller/jobs/cron.h"

#include "lib/base/cron.h"

int64_t cron_next_start(const struct controller *controller, const JobSpec *spec)
{
    struct cron cron;
    struct error unused;
    return cron_parse(spec->cron, &cron, &unused) ? cron_next(&cron, now_s(controller)) : NEVER;
}

bool job_recurs(const Job *record)
{
    return record->recurs && record->state != JOB_STATE__CANCELLED && !job_is_over(record);
}

bool job_lacks_crontab(const struct job *job)
{
    return *job->spec->record->cron && !job->record->recurs;
}
