#include "daemon/controller/config/reshape.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/stale_shapes.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

enum { JOBS_IN_A_STEP = 16 };

struct reshaping {
    struct review_source source;
    bool is_under_way;
    uint32_t next_id;
};

static void reshape(struct controller *controller, struct job *job)
{
    struct error unused;
    spec_shed_stale_shapes(controller, job->spec);
    if (!spec_has_shed_shapes(controller, job->spec) || job_phase(job->record) != JOB_PENDING)
        return;
    sched_dequeue(controller->sched, &job->sched);
    het_withdraw(controller, job);
    if (spec_shape(controller, job->spec, &unused))
        job_apply_spec(job->record, job->spec);
    job_count_submitted(controller, job, true);
    job_review_now(controller, job);
}

/* Such a peer has its answer parked, in place of its request. */
static void send_answers(struct controller *controller)
{
    struct peer_set peers = {0};
    parked_list_awaiting(controller, NEWS_OF_RESHAPING, &peers);
    VEC_EACH (peer, &peers) {
        Message *answer = peer_unpark(controller, *peer);
        peer_send(controller, *peer, answer);
        record_free(answer);
    }
    VEC_FREE(&peers);
}

/* A request that is under way may still hold a stale spec. A later change then does this. */
static void forget_old_rules(struct controller *controller)
{
    if (cohorts_have_stale(controller))
        return;
    policy_forget_retired(controller->policy);
    sched_forget_reservations(controller->sched);
}

static bool step(struct controller *controller, struct review_source *source)
{
    SCOPED(job_set, jobs);
    struct reshaping *reshaping = CONTAINER_OF(source, struct reshaping, source);
    jobs_from(controller, reshaping->next_id, JOBS_IN_A_STEP, &jobs);
    if (jobs.count)
        reshaping->next_id = jobs.items[jobs.count - 1]->record->id + 1;
    VEC_EACH (job, &jobs)
        reshape(controller, *job);
    if (jobs.count || stale_shapes_put_one(controller))
        return true;

    reshaping->is_under_way = false;
    forget_old_rules(controller);
    send_answers(controller);
    return false;
}

static void release(UNUSED struct review_source *source)
{
}

struct reshaping *reshaping_new(void)
{
    struct reshaping *reshaping = xcalloc(1, sizeof(*reshaping));
    reshaping->source = (struct review_source){.step = step, .release = release};
    return reshaping;
}

void reshaping_free(struct reshaping *reshaping)
{
    free(reshaping);
}

void reshape_stale_jobs(struct controller *controller)
{
    struct reshaping *reshaping = controller->reshaping;
    if (!cohorts_have_stale(controller)) {
        if (!reshaping->is_under_way)
            forget_old_rules(controller);
        return;
    }
    sched_outdate_shapes(controller->sched);
    reshaping->next_id = 0;
    if (!reshaping->is_under_way)
        reviews_add_source(controller, &reshaping->source);
    reshaping->is_under_way = true;
}

bool reshape_is_under_way(const struct controller *controller)
{
    return controller->reshaping->is_under_way;
}

void reshape_give_up(struct controller *controller)
{
    while (stale_shapes_put_one(controller))
        continue;
}

void call_answer_when_reshaped(const struct call *call, const Message *answer)
{
    if (reshape_is_under_way(call->controller))
        peer_park(call->controller, call->peer, answer, NEWS_OF_RESHAPING);
    else
        call_answer(call, answer);
}

void call_done_when_reshaped(const struct call *call, const char *notes)
{
    Done done = DONE__INIT;
    done.notes = (char *)notes;
    call_answer_when_reshaped(call, MESSAGE(DONE, done, &done));
}
