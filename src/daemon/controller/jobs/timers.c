#include "daemon/controller/jobs/timers.h"

#include "daemon/controller/jobs/configuring.h"
#include "daemon/controller/jobs/mail.h"
#include "daemon/controller/jobs/preempt.h"
#include "daemon/controller/jobs/relaunch.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/stop.h"

static int64_t or_never(int64_t time)
{
    return time ? time : NEVER;
}

static void launch_if_due(struct controller *controller, struct job *job)
{
    struct run *run = job->run;
    if (!run->launch_again_at || (job_is_active(job->record) && now_s(controller) < run->launch_again_at))
        return;
    run->launch_again_at = 0;
    if (!job->record->node_allocs[0]->ended)
        job_launch_again(controller, job, 0);
}

static void stop_if_due(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    if (now_s(controller) >= or_never(record->preempt_end)) {
        job_make_way(controller, job);
    } else if (now_s(controller) >= or_never(record->reserved_until)) {
        record_set_text(&record->failure, "its reservation ended");
        job_stop(controller, job, JOB_STATE__TIMEOUT, REASON__TimeLimit);
    }
}

void job_review_running(struct controller *controller, struct job *job)
{
    if (job->record->configuring)
        job_review_configuring(controller, job);
    else
        launch_if_due(controller, job);
    if (!job->run)
        return;
    if (job_is_active(job->record))
        stop_if_due(controller, job);
    int64_t wake = or_never(job->run->launch_again_at);
    if (job_is_active(job->record)) {
        int64_t mail_time = mail_about_time(controller, job);
        wake = MIN(wake, mail_time);
        wake = MIN(wake, or_never(job->record->preempt_end));
        wake = MIN(wake, or_never(job->record->reserved_until));
    }
    job_set_timer(controller, job, wake);
}
