#include "daemon/controller/jobs/budgets.h"

#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/tables/job.h"
#include "lib/sched/sched.h"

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
