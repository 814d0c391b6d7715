#include "daemon/controller/requests/update.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/jobs/holdings.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/requests/het_submit.h"
#include "daemon/controller/requests/resize.h"
#include "daemon/controller/requests/submit.h"
#include "daemon/controller/requests/top.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/policy/admission.h"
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

    /* A heterogeneous job that is changed as a whole is judged once, at its first component. */
    uint32_t refused_het_id;
    struct error het_refusal;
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
    if (request->end_time < 0)
        return FAIL(err, "Invalid time specified");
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

/* For a job that has started, these say which nodes it keeps, and its spec stays as it is for when it is requeued. */
static bool chooses_nodes(const struct job_field *field, const struct job *job)
{
    bool is_about_nodes = field->offset == offsetof(JobSpec, min_nodes) ||
                          field->offset == offsetof(JobSpec, max_nodes) || field->offset == offsetof(JobSpec, nodelist);
    return is_about_nodes && job_is_active(job->record);
}

/* The first component of a heterogeneous job has the licences of all. */
static bool is_for_leader(const struct job_field *field, const struct job *job)
{
    return field->offset == offsetof(JobSpec, licenses) && job_is_follower(job->record);
}

static bool changes_time_limit(const ChangeJobs *request)
{
    return request->time_change_min || request->end_time;
}

/* Until when all of the request's fields can be changed. */
static enum job_field_until latest_time(const struct job_update *update, const struct job *job)
{
    enum job_field_until until = update->fields.count && !changes_time_limit(update->request) ? UNTIL_GONE : UNTIL_END;
    VEC_EACH (field, &update->fields) {
        bool is_overseen =
            (*field)->operator_until_end && job_is_active(job->record) && caller_oversees(update->call, job);
        until = MIN(until, is_overseen || chooses_nodes(*field, job) ? UNTIL_END : (*field)->until);
    }
    return update->request->resets_age ? UNTIL_START : until;
}

static bool is_in_time(const struct job_update *update, const struct job *job, struct error *err)
{
    enum job_phase phase = job_phase(job->record);
    enum job_field_until until = latest_time(update, job);
    if (phase == JOB_FINISHED || (phase == JOB_COMPLETING && until != UNTIL_GONE))
        return FAIL_CODE(err, ERR_JOB_FINISHED);
    if (phase != JOB_PENDING && until == UNTIL_START)
        return FAIL_CODE(err, ERR_JOB_NOT_PENDING);
    return true;
}

static bool needs_operator(const struct job_update *update, const struct job *job)
{
    const JobSpec *values = update->request->values;
    VEC_EACH (field, &update->fields) {
        bool only_holds = (*field)->offset == offsetof(JobSpec, priority) && !values->priority &&
                          job->record->hold != REASON__JobHeldAdmin && !job->spec->record->priority;
        if ((*field)->needs_operator && !only_holds)
            return true;
    }
    /* `scontrol top` pays for one job's gain with the nice of the others, which must not be taken off again. */
    int32_t nice = job->spec->record->nice;
    int32_t least = top_is_for_everyone(update->call->controller) ? nice : MIN(nice, 0);
    return CHANGES(update, nice) && values->nice < least;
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
    if (request->end_time) {
        int64_t seconds = request->end_time - job->record->start_time - job->record->suspended_s;
        return (uint32_t)MAX(1, MIN(seconds / 60 + (seconds % 60 != 0), UNLIMITED - 1));
    }
    if (request->time_change_min && old != UNLIMITED)
        return time_limit_moved(old, request->time_change_min);
    return CHANGES(update, time_limit_min) ? request->values->time_limit_min : 0;
}

static bool may_have_time_limit(const struct job_update *update, const struct job *job, struct error *err)
{
    if (update->request->end_time && !job_is_active(job->record))
        return FAIL_CODE(err, ERR_JOB_NOT_RUNNING);
    if (update->request->end_time && update->request->end_time < now_s(update->call->controller))
        return FAIL_HINTED(err, "Invalid time specified", "that time has passed");
    uint32_t limit = new_time_limit(update, job);
    if (update->request->time_change_min && !limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, "the job has no time limit to add to or take from");
    if (!time_limit_can_move(job->record->time_limit_min, update->request->time_change_min, err))
        return false;
    if (limit == UNLIMITED && update->call->controller->cluster->settings.hooks.needs_time_limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, NEEDS_TIME_LIMIT);
    if (job->run && limit > job->record->time_limit_min && !caller_oversees(update->call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can give a running job more time");
    return true;
}

/* One that has passed would end the job. */
static bool may_have_deadline(const struct job_update *update, struct error *err)
{
    int64_t deadline = update->request->values->deadline;
    if (CHANGES(update, deadline) && deadline && deadline < now_s(update->call->controller))
        return FAIL_HINTED(err, "Invalid time specified", "that time has passed");
    return true;
}

static bool set_values(const struct job_update *update, const struct job *job, JobSpec *spec, struct error *err)
{
    const struct controller *controller = update->call->controller;
    const ChangeJobs *request = update->request;
    spec->array_throttle = job->submission->throttle;
    if (CHANGES(update, priority) && request->values->priority)
        spec->nice = 0;
    VEC_EACH (field, &update->fields)
        if (!chooses_nodes(*field, job) && !is_for_leader(*field, job))
            record_copy_field(spec, request->values,
                              protobuf_c_message_descriptor_get_field_by_name(&job_spec__descriptor, (*field)->name));
    if (changes_time_limit(request))
        spec->time_limit_min = new_time_limit(update, job);
    if (job->run && CHANGES(update, qos))
        policy_fill_defaults(controller->policy, spec,
                             cluster_find_partition(controller->cluster, job->record->partition));
    if (request->cpus_in_all && CHANGES(update, min_cpus))
        return resize_spec_to_cpus(controller->cluster, spec, spec->min_cpus, job->spec->record->min_cpus, err);
    return true;
}

static enum entry entry_of(const struct job_update *update)
{
    return CHANGES(update, partition) ? ENTERS_PARTITIONS : STAYS_IN_PARTITIONS;
}

/* It has yet to be stored. NULL if it is refused. */
static struct spec *make_changed_spec(const struct job_update *update, const struct job *job, struct error *err)
{
    struct controller *controller = update->call->controller;
    const JobSpec *values = update->request->values;
    if (CHANGES(update, core_spec) && *spec_ignored_option(controller, values)) {
        error_set(err, "Specialized cores are not allowed by configuration (AllowSpecResourcesUsage = No)");
        return NULL;
    }

    struct spec *spec = spec_new(record_clone(job->spec->record));
    if (CHANGES(update, qos))
        record_set_text(&spec->record->qos_choices, "");
    if (CHANGES(update, oversubscribe) && values->oversubscribe)
        spec->record->exclusive = false;
    bool is_admitted = set_values(update, job, spec->record, err) && job_fields_check_sizes(spec->record, err);
    if (is_admitted && job_phase(job->record) == JOB_PENDING && needs_admission(update))
        is_admitted = spec_admit(controller, spec, entry_of(update), err);
    if (!is_admitted) {
        spec_put(controller, spec);
        return NULL;
    }
    return spec;
}

/* Whether a heterogeneous job that waits could still run once `count` components, from this one on, have changed. A
 * component that refuses the change for its own sake stays as it is. */
static bool stays_feasible(const struct job_update *update, const struct job *job, size_t count, struct error *err)
{
    struct controller *controller = update->call->controller;
    struct spec *specs[MAX_COMPONENTS];
    struct error unused;
    size_t size = 0;
    EACH_OF_HET (component, job)
        specs[size++] = component->spec;
    if (!het_could_run(controller, specs, size, &unused)) /* so that it can be mended a component at a time */
        return true;

    for (size_t i = 0; i < size; i++) {
        const struct job *component = job_leader(job) + i;
        bool changes = component >= job && component < job + count;
        struct spec *changed = changes ? make_changed_spec(update, component, &unused) : NULL;
        specs[i] = changed ? changed : spec_get(component->spec);
    }
    bool could_run = het_could_run(controller, specs, size, err);
    for (size_t i = 0; i < size; i++)
        spec_put(controller, specs[i]);
    return could_run;
}

static bool suits_whole_job(struct job_update *update, const struct job *job, size_t named, struct error *err)
{
    const Job *record = job->record;
    bool names_all = named > 1;
    if (!names_all && job_is_follower(record) && CHANGES(update, licenses) && *update->request->values->licenses)
        return het_refuse_licenses(record->id - record->het_id, err);
    if (!record->het_id || job_phase(record) != JOB_PENDING || !needs_admission(update))
        return true;
    if (!names_all)
        return stays_feasible(update, job, 1, err);
    if (!job_is_follower(record))
        update->refused_het_id = stays_feasible(update, job, record->het_size, &update->het_refusal) ? 0 : record->id;
    if (update->refused_het_id != record->het_id)
        return true;
    *err = update->het_refusal;
    return false;
}

/* Sets `to`. */
static bool find_spec(struct job_update *update, const struct job *job, struct error *err)
{
    bool is_pending = job_phase(job->record) == JOB_PENDING;
    if (update->to && update->from_id == job->spec->id && update->was_for_pending == is_pending &&
        !update->request->end_time)
        return true;
    struct spec *spec = make_changed_spec(update, job, err);
    if (!spec)
        return false;
    spec_store(update->call->controller, spec);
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
    if (job->run || (!CHANGES(update, account) && !CHANGES(update, qos) && !CHANGES(update, partition)))
        return true;
    job_count_submitted(controller, job, false);
    bool ok = spec_has_quota(controller, update->to, 1, err);
    job_count_submitted(controller, job, true);
    return ok;
}

/* A priority of 0 is a hold. On a running job, that counts once it is requeued. */
static void set_priority(const struct job_update *update, struct job *job)
{
    Job *record = job->record;
    Reason hold = caller_oversees(update->call, job) ? REASON__JobHeldAdmin : REASON__JobHeldUser;
    record->priority = job->spec->record->priority;
    record->hold = record->priority ? REASON__None : hold;
    if (record->priority)
        record->special_exit = false;
    if (job_is_active(record))
        record->reason = record->hold;
}

static bool changes_holdings(const struct job_update *update, const struct job *job)
{
    return job_is_active(job->record) && (CHANGES(update, licenses) || CHANGES(update, qos));
}

static void take_spec(struct job_update *update, struct job *job)
{
    struct controller *controller = update->call->controller;
    if (changes_holdings(update, job))
        holdings_let_go(controller, job);
    sched_dequeue(controller->sched, &job->sched);
    if (CHANGES(update, name))
        namesakes_leave(controller, job);
    spec_put(controller, job->spec);
    job->spec = spec_get(update->to);
    update->last_job_id = job->record->id;
    namesakes_place(controller, job);
    if (changes_holdings(update, job))
        holdings_take_back(controller, job);
}

static void apply(struct job_update *update, struct job *job)
{
    struct controller *controller = update->call->controller;
    struct error unused;
    Job *record = job->record;
    uint32_t limit = new_time_limit(update, job);
    take_spec(update, job);
    if (update->request->resets_age)
        record->eligible_time = 0;
    if (CHANGES(update, dependency)) {
        watch_end(controller, job);
        conditions_copy(record, update->conditions);
        update->conditions_given++;
    }
    if (CHANGES(update, priority))
        set_priority(update, job);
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
    spec_ask_groups(update->call->controller, &changed, entry_of(update));
}

/* Sets `*kept` to NULL unless the job is to give nodes back. */
static bool choose_nodes(const struct job_update *update, const struct job *job, struct arena *arena, bool **kept,
                         struct error *err)
{
    const JobSpec *values = update->request->values;
    size_t count = job->record->n_node_allocs;
    *kept = NULL;
    if (!job_is_active(job->record) || (!CHANGES(update, nodelist) && !CHANGES(update, min_nodes)))
        return true;
    bool *chosen = ARENA_NEW(arena, bool, count);
    if (CHANGES(update, nodelist) ? !resize_keep_named(job, values->nodelist, chosen, err)
                                  : !resize_keep_count(job, values->min_nodes, chosen, err))
        return false;
    if (!memchr(chosen, false, count))
        return true;
    *kept = chosen;
    return resize_is_possible(update->call->controller, job, chosen, err);
}

bool job_update_apply(struct job_update *update, struct job *job, size_t named, struct error *err)
{
    SCOPED(arena, arena);
    bool *kept;
    if (!is_in_time(update, job, err) || !choose_nodes(update, job, &arena, &kept, err))
        return false;
    if (needs_operator(update, job) && !caller_oversees(update->call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can do this");
    if (!may_have_time_limit(update, job, err) || !may_have_deadline(update, err))
        return false;
    if (CHANGES(update, dependency) && !may_have_dependency(update, job, named, err))
        return false;
    if (!suits_whole_job(update, job, named, err) || !find_spec(update, job, err) || !has_quota(update, job, err))
        return false;
    if (changes_holdings(update, job) && !holdings_can_follow(update->call->controller, job, update->to->record, err))
        return false;
    if (kept)
        holdings_give_back_nodes(update->call->controller, job, kept);
    apply(update, job);
    return true;
}
