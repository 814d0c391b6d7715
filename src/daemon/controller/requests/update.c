#include "daemon/controller/requests/update.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/requests/submit.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

/* Each job that differs gets a copy of the new values. */
enum { LARGEST_UPDATE = 65536 };

struct job_update {
    const struct call *call;
    const ChangeJobs *request;
    VEC(const struct job_field *) fields;

    /* The last spec that was changed, and what to, so that an array's tasks go on sharing one. */
    int64_t from_id, to_id;
    struct spec *to; /* between stints it is NULL, and is found by the last job that was given it */
    uint32_t last_job_id;
    bool was_for_pending;
    uint32_t rethrottled; /* a submission */

    /* A new dependency, which is read once for all the jobs. */
    Job *conditions; /* NULL if there is none */
    bool has_bad_conditions;
    struct error refusal;
    size_t conditions_given; /* to so many jobs */
};

#define CHANGES(update, member) changes_field(update, offsetof(JobSpec, member))

static bool changes_field(const struct job_update *update, size_t offset)
{
    VEC_EACH (field, &update->fields)
        if ((*field)->offset == offset)
            return true;
    return false;
}

bool job_update_validate(const ChangeJobs *request, struct error *err)
{
    if (!request->values || request->n_fields > job_spec__descriptor.n_fields * 2)
        return FAIL_CODE(err, ERR_INCOMPLETE_REQUEST);
    if (protobuf_c_message_get_packed_size(&request->values->base) > LARGEST_UPDATE)
        return REFUSE(err, ERR_TOO_LONG, "the new values can have %d bytes in all", LARGEST_UPDATE);
    for (size_t i = 0; i < request->n_fields; i++) {
        const struct job_field *field = job_field_named(request->fields[i]);
        if (!field || field->until == UNTIL_SUBMITTED)
            return FAIL(err, "A job's %s cannot be changed", request->fields[i]);
    }
    return job_fields_check_sizes(request->values, err);
}

struct job_update *job_update_new(const struct call *call)
{
    struct job_update *update = xcalloc(1, sizeof(*update));
    update->call = call;
    update->request = call->message->change_jobs;
    for (size_t i = 0; i < update->request->n_fields; i++)
        VEC_PUSH(&update->fields, job_field_named(update->request->fields[i]));
    if (CHANGES(update, dependency)) {
        update->conditions = record_new(&job__descriptor);
        update->has_bad_conditions = !conditions_parse(call->controller, update->request->values->dependency,
                                                       update->conditions, &update->refusal);
    }
    return update;
}

void job_update_free(struct job_update *update)
{
    if (!update)
        return;
    record_free(update->conditions);
    VEC_FREE(&update->fields);
    free(update);
}

void job_update_begin_stint(struct job_update *update, const struct call *call)
{
    const struct job *last = job_find(call->controller, update->last_job_id);
    update->call = call;
    update->request = call->message->change_jobs;
    if (last && last->spec->id == update->to_id)
        update->to = spec_get(last->spec);
}

void job_update_end_stint(struct job_update *update)
{
    spec_put(update->call->controller, update->to);
    update->to = NULL;
}

/* Until when all of the request's fields can be changed. */
static enum job_field_until latest_time(const struct job_update *update)
{
    enum job_field_until until = update->fields.count && !update->request->time_change_min ? UNTIL_GONE : UNTIL_END;
    VEC_EACH (field, &update->fields)
        until = MIN(until, (*field)->until);
    return until;
}

static bool is_in_time(const struct job_update *update, const struct job *job, struct error *err)
{
    enum job_phase phase = job_phase(job->record);
    enum job_field_until until = latest_time(update);
    if (phase == JOB_FINISHED || (phase == JOB_COMPLETING && until != UNTIL_GONE))
        return FAIL_CODE(err, ERR_JOB_FINISHED);
    if (phase != JOB_PENDING && until == UNTIL_START)
        return FAIL_CODE(err, ERR_JOB_NOT_PENDING);
    return true;
}

static bool needs_operator(const struct job_update *update, const struct job *job)
{
    VEC_EACH (field, &update->fields)
        if ((*field)->needs_operator)
            return true;
    return CHANGES(update, nice) && update->request->values->nice < job->spec->record->nice;
}

static bool needs_admission(const struct job_update *update)
{
    VEC_EACH (field, &update->fields)
        if ((*field)->needs_admission)
            return true;
    return update->request->time_change_min != 0;
}

/* 0 if the request leaves it alone. */
static uint32_t new_time_limit(const struct job_update *update, const struct job *job)
{
    const ChangeJobs *request = update->request;
    uint32_t old = job->record->time_limit_min;
    if (request->time_change_min && old != UNLIMITED)
        return (uint32_t)MAX(1, MIN((int64_t)old + request->time_change_min, UNLIMITED - 1));
    return CHANGES(update, time_limit_min) ? request->values->time_limit_min : 0;
}

static bool may_have_time_limit(const struct job_update *update, const struct job *job, struct error *err)
{
    uint32_t limit = new_time_limit(update, job);
    if (update->request->time_change_min && !limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, "the job has no time limit to add to or take from");
    if (limit == UNLIMITED && update->call->controller->cluster->settings.hooks.needs_time_limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, NEEDS_TIME_LIMIT);
    if (job->run && limit > job->record->time_limit_min && !caller_oversees(update->call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can give a running job more time");
    return true;
}

/* NULL if it is refused. */
static struct spec *make_changed_spec(const struct job_update *update, const struct job *job, struct error *err)
{
    struct controller *controller = update->call->controller;
    struct spec *spec = spec_new(record_clone(job->spec->record));
    spec->record->array_throttle = job->submission->throttle;
    VEC_EACH (field, &update->fields)
        record_copy_field(spec->record, update->request->values,
                          protobuf_c_message_descriptor_get_field_by_name(&job_spec__descriptor, (*field)->name));
    if (CHANGES(update, qos))
        record_set_text(&spec->record->qos_choices, "");
    if (update->request->time_change_min)
        spec->record->time_limit_min = new_time_limit(update, job);
    bool is_admitted = job_fields_check_sizes(spec->record, err);
    if (is_admitted && job_phase(job->record) == JOB_PENDING && needs_admission(update))
        is_admitted = spec_admit(controller, spec, err);
    if (!is_admitted) {
        spec_put(controller, spec);
        return NULL;
    }
    spec_store(controller, spec);
    return spec;
}

/* Sets `to`. */
static bool find_spec(struct job_update *update, const struct job *job, struct error *err)
{
    bool is_pending = job_phase(job->record) == JOB_PENDING;
    if (update->to && update->from_id == job->spec->id && update->was_for_pending == is_pending)
        return true;
    struct spec *spec = make_changed_spec(update, job, err);
    if (!spec)
        return false;
    spec_put(update->call->controller, update->to);
    update->from_id = job->spec->id;
    update->to_id = spec->id;
    update->to = spec;
    update->was_for_pending = is_pending;
    return true;
}

/* The job must not be counted while this is asked, or it would be in its own way. */
static bool has_quota(const struct job_update *update, struct job *job, struct error *err)
{
    struct controller *controller = update->call->controller;
    if (!CHANGES(update, account) && !CHANGES(update, qos) && !CHANGES(update, partition))
        return true;
    job_count_submitted(controller, job, false);
    bool ok = spec_has_quota(controller, update->to, 1, err);
    job_count_submitted(controller, job, true);
    return ok;
}

/* A priority of 0 is an administrator's hold. On a running job, that counts once it is requeued. */
static void set_priority(struct job *job)
{
    Job *record = job->record;
    record->priority = job->spec->record->priority;
    record->hold = record->priority ? REASON__None : REASON__JobHeldAdmin;
    if (job_is_active(record))
        record->reason = record->hold;
}

static void apply(struct job_update *update, struct job *job)
{
    struct controller *controller = update->call->controller;
    struct error unused;
    Job *record = job->record;
    uint32_t limit = new_time_limit(update, job);
    sched_dequeue(controller->sched, &job->sched);
    if (CHANGES(update, name))
        namesakes_leave(controller, job);
    spec_put(controller, job->spec);
    job->spec = spec_get(update->to);
    update->last_job_id = record->id;
    namesakes_place(controller, job);
    if (CHANGES(update, dependency)) {
        watch_end(controller, job);
        conditions_copy(record, update->conditions);
        update->conditions_given++;
    }
    if (CHANGES(update, priority))
        set_priority(job);
    if (CHANGES(update, begin_time))
        record->not_before = 0;
    if (job_phase(record) == JOB_PENDING && spec_shape(controller, job->spec, &unused))
        job_apply_spec(record, job->spec);
    job_count_submitted(controller, job, true);
    if (job->run && limit) {
        record->time_limit_min = limit;
        job_send_control(controller, job);
    }
    if (CHANGES(update, array_throttle) && update->rethrottled != job->submission->id) {
        update->rethrottled = job->submission->id;
        throttle_change(controller, job->submission, job->spec->record->array_throttle);
    }
    job_announce(controller, job);
    job_review_soon(controller, job);
}

static bool may_have_dependency(struct job_update *update, const struct job *job, size_t named, struct error *err)
{
    struct controller *controller = update->call->controller;
    if (update->has_bad_conditions) {
        *err = update->refusal;
        return false;
    }
    Job *draft = update->conditions;
    draft->id = job->record->id;
    draft->array_id = job->record->array_id;
    draft->array_task = job->record->array_task;
    if (!conditions_fit(draft, MAX(named, update->conditions_given + 1), err))
        return false;
    if (conditions_are_circular(controller, draft))
        return FAIL(err, "Circular job dependency");
    return true;
}

bool job_update_needs_groups(const struct job_update *update)
{
    return needs_admission(update);
}

void job_update_ask_groups(const struct job_update *update, const struct job *job)
{
    if (!needs_admission(update) || job_phase(job->record) != JOB_PENDING || !caller_may_change(update->call, job))
        return;
    JobSpec changed = *job->spec->record;
    if (CHANGES(update, partition))
        changed.partition = update->request->values->partition;
    if (CHANGES(update, reservation))
        changed.reservation = update->request->values->reservation;
    spec_ask_groups(update->call->controller, &changed);
}

bool job_update_apply(struct job_update *update, struct job *job, size_t named, struct error *err)
{
    if (!is_in_time(update, job, err))
        return false;
    if (needs_operator(update, job) && !caller_oversees(update->call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can do this");
    if (!may_have_time_limit(update, job, err))
        return false;
    if (CHANGES(update, dependency) && !may_have_dependency(update, job, named, err))
        return false;
    if (!find_spec(update, job, err) || !has_quota(update, job, err))
        return false;
    apply(update, job);
    return true;
}
