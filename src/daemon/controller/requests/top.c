#include "daemon/controller/requests/top.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/jobs/respec.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/filter.h"
#include "lib/model/job_state.h"
#include "lib/policy/priority.h"
#include "lib/sched/sched.h"

enum { MAX_NAMED = 1024, NOT_NAMED = MAX_NAMED, LARGEST_NICE = INT32_MAX - 2 };

struct peer_job {
    uint32_t id;
    uint32_t named_at; /* the place in the request of the id that names it, or NOT_NAMED */
    int64_t priority, wanted;
};

struct topping {
    struct errand errand;
    JobSpec *sample; /* of the first job that is named */
    bool may_raise;
    uint32_t next_id, last_id; /* while the peers are being found */
    VEC(struct peer_job) peers;
    bool is_planned;
    size_t changed; /* how many of the peers have been dealt with */
    struct respec respec;
    struct pass_bar bar;
};

bool top_is_for_everyone(const struct controller *controller)
{
    return list_has_ignoring_case(controller->cluster->settings.scheduler_parameters, "enable_user_top");
}

static bool can_move(const struct job *job, struct error *err)
{
    if (job_phase(job->record) != JOB_PENDING)
        return FAIL_CODE(err, ERR_JOB_NOT_PENDING);
    if (job->record->hold != REASON__None)
        return FAIL(err, "Job is in held state, pending scheduler release");
    if (job->record->het_id)
        return REFUSE(err, ERR_DISABLED, "a heterogeneous job cannot be moved; change its Nice");
    if (*job->spec->record->cron)
        return REFUSE(err, ERR_DISABLED, "a crontab's job cannot be moved; give its entry --nice");
    if (job->spec->record->priority)
        return REFUSE(err, ERR_DISABLED, "its priority has been set; hold and release it first");
    if (!job->spec->shapes.count || strchr(job->spec->record->partition, ','))
        return REFUSE(err, ERR_PARTITION_CONFIG_UNAVAILABLE, "only a job that can run in just one partition can move");
    return true;
}

static bool are_peers(const JobSpec *a, const JobSpec *b)
{
    return a->uid == b->uid && streq(a->partition, b->partition) && streq(a->account, b->account) &&
           streq(a->qos, b->qos);
}

/* The first of the jobs that the id names which can be moved, or NULL. */
static const struct job *find_movable(const struct call *call, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    jobs_named(call->controller, ref, &jobs);
    if (!jobs.count || ref->part_case) {
        error_set_code(call->err, ERR_INVALID_JOB_ID);
        return NULL;
    }
    if (!caller_may_change(call, jobs.items[0])) {
        caller_refuse_job(call, jobs.items[0], call->err);
        return NULL;
    }
    VEC_EACH (job, &jobs)
        if (can_move(*job, call->err))
            return *job;
    return NULL;
}

/* A priority is never below 1, but what lies below that must be made up too. */
static int64_t true_priority(const struct controller *controller, const struct job *job)
{
    const struct priority_factors *factors = shape_priority_factors(job->spec->shapes.items[0]);
    uint32_t priority = job_priority(controller, job);
    if (priority > 1 || !factors)
        return priority;
    struct priority_factors lifted = *factors;
    lifted.points += INT32_MAX;
    return (int64_t)priority_factors_priority(&lifted, job->sched.ages_since, sched_weighed_at(controller->sched)) -
           INT32_MAX;
}

static uint32_t place_in_request(const JobFilter *filter, const Job *record)
{
    for (uint32_t i = 0; i < filter->n_jobs; i++)
        if (job_ref_matches(filter->jobs[i], record))
            return i;
    return NOT_NAMED;
}

/* False if it has had to stop before the last job. */
static bool find_peers(struct topping *topping, struct controller *controller, const JobFilter *filter)
{
    enum { AT_ONCE = 64 };
    struct error unused;
    for (size_t done = 0; hold_allows_more(controller, done); done += AT_ONCE) {
        SCOPED(job_set, jobs);
        jobs_from(controller, topping->next_id, AT_ONCE, &jobs);
        VEC_EACH (job, &jobs) {
            const Job *record = (*job)->record;
            topping->next_id = record->id + 1;
            if (are_peers((*job)->spec->record, topping->sample) && can_move(*job, &unused))
                VEC_PUSH(&topping->peers, (struct peer_job){record->id, place_in_request(filter, record),
                                                            true_priority(controller, *job)});
        }
        if (jobs.count < AT_ONCE || topping->next_id > topping->last_id)
            return true;
    }
    return false;
}

static int by_queue_order(const void *a, const void *b)
{
    const struct peer_job *one = a, *other = b;
    return one->priority != other->priority ? COMPARE(other->priority, one->priority) : COMPARE(one->id, other->id);
}

static int by_new_order(const void *a, const void *b)
{
    const struct peer_job *one = a, *other = b;
    return one->named_at != other->named_at ? COMPARE(one->named_at, other->named_at) : by_queue_order(a, b);
}

/* Leaves the peers in their new order, each with its new priority. */
static void plan(struct topping *topping)
{
    SCOPED(arena, arena);
    struct peer_job *peers = topping->peers.items;
    size_t count = topping->peers.count;
    VEC_SORT(&topping->peers, by_queue_order);
    const struct peer_job *before = arena_copy(&arena, peers, count * sizeof(*peers));
    VEC_SORT(&topping->peers, by_new_order);
    bool is_in_order = true;
    for (size_t i = 0; i < count; i++) {
        peers[i].wanted = before[i].priority;
        is_in_order &= peers[i].id == before[i].id;
    }
    if (is_in_order)
        return;

    /* Each id's jobs must be strictly above the next. */
    int64_t fall = 0, rise = 0;
    for (size_t i = 1; !topping->may_raise && i < count; i++) {
        if (peers[i].named_at != peers[i - 1].named_at && peers[i].wanted - fall == peers[i - 1].wanted)
            fall++;
        peers[i].wanted -= fall;
    }
    for (size_t i = count - 1; i--;) {
        int64_t least = MAX(peers[i + 1].wanted, 1) + 1;
        if (peers[i].named_at != peers[i + 1].named_at)
            rise = MAX(0, least - peers[i].wanted);
        peers[i].wanted += rise;
    }
}

/* False if it has had to stop before the last. */
static bool change_peers(struct topping *topping, struct controller *controller)
{
    struct error unused;
    for (size_t done = 0; topping->changed < topping->peers.count; done++) {
        if (!hold_allows_more(controller, done))
            return false;
        const struct peer_job *peer = &topping->peers.items[topping->changed++];
        struct job *job = peer->wanted == peer->priority ? NULL : job_find(controller, peer->id);
        if (!job || !can_move(job, &unused))
            continue;
        int64_t nice = job->spec->record->nice + peer->priority - peer->wanted;
        job_set_rank(controller, &topping->respec, job, 0, (int32_t)MAX(-LARGEST_NICE, MIN(nice, LARGEST_NICE)));
    }
    return true;
}

static void release(struct controller *controller, struct errand *errand)
{
    struct topping *topping = CONTAINER_OF(errand, struct topping, errand);
    pass_bar_lift(controller, &topping->bar);
    record_free(topping->sample);
    VEC_FREE(&topping->peers);
    free(topping);
}

static bool begin(const struct call *call)
{
    const JobFilter *filter = call->message->change_jobs->filter;
    const struct job *first = NULL;
    if (!filter->n_jobs || filter->n_jobs > MAX_NAMED)
        return REFUSE(call->err, ERR_INVALID_JOB_ID, "name between 1 and %d jobs", MAX_NAMED);
    bool is_operator = caller_is_operator(call);
    if (!call_names_are_known(call, call->err))
        return false;
    if (!is_operator && !top_is_for_everyone(call->controller))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site does not have SchedulerParameters=enable_user_top");
    for (size_t i = filter->n_jobs; i--;) {
        first = find_movable(call, filter->jobs[i]);
        if (!first)
            return false;
    }
    struct topping *topping = xcalloc(1, sizeof(*topping));
    topping->errand = (struct errand){.release = release, .outlives_caller = true};
    topping->sample = record_clone(first->spec->record);
    topping->may_raise = is_operator;
    topping->last_id = jobs_last_id(call->controller);
    call->peer->errand = &topping->errand;
    return true;
}

bool handle_top(const struct call *call)
{
    if (!call->peer->errand && !begin(call))
        return false;
    struct topping *topping = CONTAINER_OF(call->peer->errand, struct topping, errand);
    if (!topping->is_planned && find_peers(topping, call->controller, call->message->change_jobs->filter)) {
        plan(topping);
        topping->is_planned = true;
    }
    if (topping->is_planned && change_peers(topping, call->controller)) {
        pass_bar_lift(call->controller, &topping->bar);
        call_done(call, "");
        return true;
    }
    if (topping->is_planned)
        pass_bar_place(call->controller, &topping->bar);
    call_await_turn(call);
    return true;
}
