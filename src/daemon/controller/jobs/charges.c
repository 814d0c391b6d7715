#include "daemon/controller/jobs/charges.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/deadlines.h"
#include "lib/policy/charge.h"
#include "lib/sched/shape/shape.h"

const struct assoc_policy *job_assoc_policy(struct controller *controller, struct job *job)
{
    const struct alloc *alloc = job->sched.alloc;
    if (alloc && alloc->assoc_policy)
        return alloc->assoc_policy;
    if (!job->run && job->spec->shapes.count)
        return shape_assoc_policy(job->spec->shapes.items[0]);
    const char *name = job_partition(job->record, job->spec->record);
    return policy_assoc_policy(controller->policy, job->spec->record,
                               cluster_find_partition(controller->cluster, name));
}

static void charge(struct controller *controller, const struct job *job, int sign, double when)
{
    SCOPED(tres_list, used);
    tres_of_job(&used, job->record, job->spec->record);
    policy_charge(controller->policy, job->run->charged, &used, sign, when);
}

void job_begin_charge(struct controller *controller, struct job *job, double when)
{
    if (job->run->charged)
        return;
    job->run->charged = job_assoc_policy(controller, job);
    charge(controller, job, 1, when);
    VEC_EACH (limit, &job->run->charged->limits)
        if (limit->spent)
            deadline_bring_forward(controller, DUE_BUDGETS, now_s(controller) + BUDGET_CHECK_S);
}

void job_end_charge(struct controller *controller, struct job *job, double when)
{
    if (!job->run || !job->run->charged)
        return;
    charge(controller, job, -1, when);
    job->run->charged = NULL;
}

void job_count_submitted(struct controller *controller, struct job *job, bool counts)
{
    struct numbers *counters = &job->counted_in;
    policy_count_submitted(controller->policy, counters, -1);
    numbers_done(counters);
    if (!counts)
        return;
    policy_list_submission_counters(job_assoc_policy(controller, job), counters);
    /* Until it starts, it may take a place in any of its partitions. */
    for (size_t i = 1; !job->run && i < job->spec->shapes.count; i++)
        policy_list_submission_counters(shape_assoc_policy(job->spec->shapes.items[i]), counters);
    numbers_sort_unique(counters);
    policy_count_submitted(controller->policy, counters, 1);
}

bool charges_are_touched(const struct controller *controller)
{
    return controller->policy->gained_user || controller->policy->dirty.count;
}

void charges_store(struct controller *controller)
{
    SCOPED(arena, arena);
    struct policy *policy = controller->policy;
    if (policy->gained_user)
        batch_put_document(commit_batch(controller), policy->tree.record);
    policy->gained_user = false;
    VEC_EACH (meter, &policy->dirty) {
        Meter record = METER__INIT;
        record.name = (*meter)->name.text;
        record.as_of = (*meter)->as_of;
        meter_list(*meter, record.as_of, &arena, &record.spent, &record.n_spent);
        batch_put_meter(commit_batch(controller), &record);
        (*meter)->dirty = false;
    }
    policy->dirty.count = 0;
}
