#include "daemon/controller/queries/priorities.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/filter.h"
#include "lib/sched/shape/shape.h"
#include "lib/wire/channel.h"

enum { PAGE = 1024 };

static void add_priorities(const struct controller *controller, const struct job *job, const JobFilter *filter,
                           PriorityList *list)
{
    VEC_EACH (shape, &job->spec->shapes)
        if (shape_priority_factors(*shape) &&
            (!*filter->partitions || list_has(filter->partitions, shape_partition(*shape)->name))) {
            if (!(list->n_jobs & (list->n_jobs - 1)))
                list->jobs = xrealloc(list->jobs, MAX(1, 2 * list->n_jobs) * sizeof(JobPriority *));
            list->jobs[list->n_jobs++] = job_weigh(controller, job, *shape);
        }
}

bool authorize_list_priorities(const struct call *call)
{
    return caller_may_list_jobs(call, call->message->list_priorities);
}

bool handle_list_priorities(const struct call *call)
{
    struct controller *controller = call->controller;
    const JobFilter *filter = call->message->list_priorities;
    const struct settings *site = &controller->cluster->settings;
    SCOPED(job_set, jobs);
    if (!site->priority.multifactor)
        return FAIL(call->err, "You are not running a supported priority plugin (%s)", site->priority.type);

    jobs_named_or_all_from(controller, filter, filter->page_from, filter->page_from ? PAGE + 1 : SIZE_MAX, &jobs);
    PriorityList *list = record_new(&priority_list__descriptor);
    if (filter->page_from && jobs.count > PAGE)
        list->next_page = jobs.items[--jobs.count]->record->id;
    record_set_text(&list->cluster, site->name);
    priority_list_weights(&site->priority, &list->weights, &list->n_weights);
    VEC_EACH (job, &jobs)
        if ((*job)->record->state == JOB_STATE__PENDING && (*job)->record->eligible_time &&
            filter_matches(filter, (*job)->record, (*job)->spec->record) && caller_may_see(call, *job))
            add_priorities(controller, *job, filter, list);
    call_answer(call, MESSAGE(PRIORITY_LIST, priority_list, list));
    record_free(list);
    return true;
}
