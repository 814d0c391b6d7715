#include "daemon/controller/queries/diagnose.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

static void name_calls(const struct call *call, Statistics *statistics)
{
    if (caller_is_kept_from(call, PRIVATE_USERS) || caller_is_kept_from(call, PRIVATE_USAGE))
        while (statistics->n_by_user)
            record_free(statistics->by_user[--statistics->n_by_user]);
    for (size_t i = 0; i < statistics->n_by_user; i++)
        record_set_text(&statistics->by_user[i]->name,
                        user_cache_shown_name(call->controller->users, statistics->by_user[i]->id));
    for (size_t i = 0; i < statistics->n_by_kind; i++)
        record_set_text(&statistics->by_kind[i]->name, message_kind_name(statistics->by_kind[i]->id));
}

static void count_jobs(const struct controller *controller, Statistics *statistics)
{
    SCOPED(job_set, started);
    jobs_list_running(controller, &started);
    VEC_EACH (job, &started)
        statistics->running += (*job)->record->state == JOB_STATE__RUNNING;
    statistics->pending = jobs_unfinished(controller) - started.count;
    statistics->planned = sched_count_bookings(controller->sched);
}

bool authorize_diagnose(const struct call *call)
{
    bool resets = call->message->diagnose;
    if (resets && !caller_is_operator(call))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only an operator can reset the counts");
    return true;
}

bool handle_diagnose(const struct call *call)
{
    struct controller *controller = call->controller;
    if (call->message->diagnose)
        statistics_reset(controller);
    Statistics *shown = record_clone(statistics_so_far(controller));
    name_calls(call, shown);
    count_jobs(controller, shown);
    call_answer(call, MESSAGE(STATISTICS, statistics, shown));
    record_free(shown);
    return true;
}
