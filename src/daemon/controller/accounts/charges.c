/* What jobs count against, and the priorities that follow. */
#include "daemon/controller/internal.h"
#include "lib/policy/charge.h"
#include "lib/policy/priority.h"

enum { BUDGET_CHECK_S = 10 };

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
            controller->chores.budgets = MIN(controller->chores.budgets, now_s(controller) + BUDGET_CHECK_S);
}

void job_end_charge(struct controller *controller, struct job *job, double when)
{
    if (!job->run || !job->run->charged)
        return;
    charge(controller, job, -1, when);
    job->run->charged = NULL;
}

void job_count(struct controller *controller, struct job *job, bool counts)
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

void charges_store(struct controller *controller)
{
    SCOPED(arena, arena);
    struct policy *policy = controller->policy;
    if (policy->gained_user)
        batch_put_document(&controller->batch, policy->tree.record);
    policy->gained_user = false;
    VEC_EACH (meter, &policy->dirty) {
        Meter record = METER__INIT;
        record.name = (*meter)->name.text;
        record.as_of = (*meter)->as_of;
        meter_list(*meter, record.as_of, &arena, &record.spent, &record.n_spent);
        batch_put_meter(&controller->batch, &record);
        (*meter)->dirty = false;
    }
    policy->dirty.count = 0;
}

static void stop_for(struct controller *controller, struct job *job, const struct limit *limit)
{
    SCOPED(buf, text);
    buf_puts(&text, "the limit ");
    limit_describe(&text, limit);
    buf_puts(&text, " was used up");
    record_set_text(&job->record->failure, text.data);
    job_stop(controller, job, JOB_STATE__TIMEOUT, REASON__TimeLimit);
}

/* With `safe`, a job starts only if it can finish, and is then left to. */
int64_t budgets_enforce(struct controller *controller)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    int64_t next = NEVER;
    for (size_t i = 0; i < count && !controller->cluster->settings.enforce.safe; i++) {
        struct job *job = CONTAINER_OF(allocs[i]->job, struct job, sched);
        VEC_EACH (limit_use, &allocs[i]->limit_uses) {
            if (!limit_use->limit || !limit_use->limit->spent || job->record->state != JOB_STATE__RUNNING)
                continue;
            next = now_s(controller) + BUDGET_CHECK_S;
            if (tally_at(limit_use->limit->spent, now_exact_s(controller)) / 60 >= limit_use->most)
                stop_for(controller, job, limit_use->limit);
        }
    }
    return next;
}

JobPriority *job_weigh(const struct controller *controller, const struct job *job, const struct shape *shape)
{
    const JobSpec *spec = job->spec->record;
    JobPriority *priority = record_new(&job_priority__descriptor);
    priority->job_id = job->record->id;
    record_set_text(&priority->user, spec->user);
    record_set_text(&priority->account, spec->account);
    record_set_text(&priority->partition, shape_partition(shape)->name);
    record_set_text(&priority->qos, shape_assoc_policy(shape)->qos->name);
    priority->priority = sched_priority(controller->sched, shape, &job->sched, spec_priority(spec));
    priority->nice = spec->nice;
    priority->site_factor = spec->site_factor;
    if (shape_priority_factors(shape))
        priority_factors_list(shape_priority_factors(shape), shape_tres(shape), job->sched.ages_since,
                              sched_weighed_at(controller->sched), priority);
    return priority;
}
