/* scontrol update job. A changed spec passes the same checks as a new one. */
#include "daemon/controller/internal.h"

/* The fields of JobSpec that can be changed. */
#define AT_ANY_TIME "name,comment,wckey,mail_user,mail_type,requeue,array_throttle,time_limit_min,nice"
#define BY_ADMIN "admin_comment,priority,site_factor"
#define WHILE_PENDING                                                                                                  \
    "account,qos,reservation,dependency,begin_time,deadline,input,output,error,work_dir,time_min_min," OF_SHAPE
#define OF_SHAPE                                                                                                       \
    "partition,min_nodes,max_nodes,ntasks,ntasks_per_node,cpus_per_task,min_cpus,mem_basis,mem_mb,tmp_mb,gres,"        \
    "sockets_per_node,cores_per_socket,threads_per_core,licenses,constraint,prefer,nodelist,exclude,exclusive,"        \
    "oversubscribe,contiguous,gpus_per_node,gpu_links,gpu_mem_mb,switches,switch_wait_s"

enum { LONGEST_VALUE = 65536 };

static bool changes(const ChangeJobs *request, const char *fields)
{
    for (size_t i = 0; i < request->n_fields; i++)
        if (list_has(fields, request->fields[i]))
            return true;
    return false;
}

static bool only_comments(const ChangeJobs *request)
{
    for (size_t i = 0; i < request->n_fields; i++)
        if (!list_has("comment,admin_comment", request->fields[i]))
            return false;
    return request->n_fields && !request->time_change_min;
}

static bool may_change(const struct job *job, const struct update *update, struct error *err)
{
    const ChangeJobs *request = update->request;
    if (!request->values || protobuf_c_message_get_packed_size(&request->values->base) > LONGEST_VALUE)
        return FAIL_CODE(err, ERR_TOO_LONG);
    for (size_t i = 0; i < request->n_fields; i++)
        if (!list_has(AT_ANY_TIME "," BY_ADMIN "," WHILE_PENDING, request->fields[i]) ||
            strchr(request->fields[i], ','))
            return FAIL(err, "A job's %s cannot be changed", request->fields[i]);
    if (job_has_ended(job->record) && !(job->run && only_comments(request))) /* as an epilog may */
        return FAIL_CODE(err, ERR_JOB_FINISHED);
    if (job->record->state != JOB_STATE__PENDING && changes(request, WHILE_PENDING))
        return FAIL_CODE(err, ERR_JOB_NOT_PENDING);
    if (!update->by_admin &&
        (changes(request, BY_ADMIN) || (changes(request, "nice") && request->values->nice < job->spec->record->nice)))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can do this");
    return true;
}

/* 0 if the request leaves it alone. */
static uint32_t new_time_limit(const ChangeJobs *request, uint32_t old)
{
    if (request->time_change_min && old != UNLIMITED)
        return (uint32_t)MAX(1, MIN((int64_t)old + request->time_change_min, UNLIMITED - 1));
    return changes(request, "time_limit_min") ? request->values->time_limit_min : 0;
}

static struct spec *changed_spec(struct controller *controller, const struct job *job, const ChangeJobs *request,
                                 struct error *err)
{
    JobSpec *record = record_clone(job->spec->record);
    struct spec *spec = spec_new(record, controller->last.last_spec_id + 1);
    record->array_throttle = job->family->throttle;
    for (size_t i = 0; i < request->n_fields; i++)
        record_copy_field(record, request->values,
                          protobuf_c_message_descriptor_get_field_by_name(&job_spec__descriptor, request->fields[i]));
    if (request->time_change_min)
        record->time_limit_min = new_time_limit(request, job->record->time_limit_min);
    bool reshaped =
        request->time_change_min || changes(request, OF_SHAPE ",account,qos,reservation,time_limit_min,time_min_min");
    bool is_admitted = spec_check_size(record, err);
    if (is_admitted && job->record->state == JOB_STATE__PENDING && reshaped)
        is_admitted = spec_admit(controller, spec, err) && names_are_known(controller, err);
    if (!is_admitted) {
        spec_put(controller, spec);
        return NULL;
    }
    controller->last.last_spec_id = spec->id;
    batch_put_spec(&controller->batch, spec->id, record);
    return spec;
}

static bool find_spec(struct controller *controller, const struct job *job, struct update *update, struct error *err)
{
    bool pending = job->record->state == JOB_STATE__PENDING;
    if (update->from == job->spec && update->of_pending == pending)
        return true;
    struct spec *spec = changed_spec(controller, job, update->request, err);
    if (!spec)
        return false;
    spec_put(controller, update->from);
    spec_put(controller, update->to);
    update->from = job->spec;
    update->from->users++;
    update->to = spec;
    update->of_pending = pending;
    return true;
}

/* It must not be counted while this is asked, or it would be in its own way. */
static bool has_quota(struct controller *controller, struct job *job, const struct update *update, struct error *err)
{
    if (!update->of_pending || !changes(update->request, "account,qos,partition"))
        return true;
    job_count(controller, job, false);
    bool ok = spec_has_quota(controller, update->to, 1, err);
    job_count(controller, job, true);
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

static void apply(struct controller *controller, struct job *job, struct update *update, uint32_t limit)
{
    struct error unused;
    Job *record = job->record;
    sched_dequeue(controller->sched, &job->sched);
    spec_put(controller, job->spec);
    job->spec = update->to;
    job->spec->users++;
    if (changes(update->request, "priority"))
        set_priority(job);
    if (changes(update->request, "begin_time"))
        record->not_before = 0;
    if (record->state == JOB_STATE__PENDING && spec_shape(controller, job->spec, &unused))
        job_apply_spec(record, job->spec);
    job_count(controller, job, true);
    if (job->run && limit) {
        record->time_limit_min = limit;
        job_send_control(controller, job);
    }
    if (changes(update->request, "array_throttle") && update->rethrottled != job->family) {
        update->rethrottled = job->family;
        job->family->throttle = job->spec->record->array_throttle;
        family_readmit(controller, job->family);
    }
    job_announce(controller, job);
    job_review_soon(controller, job);
}

/* The text is read once for all the jobs of a request. */
static bool read_conditions(struct controller *controller, const struct job *job, struct update *update,
                            struct error *err)
{
    if (!update->conditions) {
        update->conditions = record_new(&job__descriptor);
        update->has_bad_conditions =
            !conditions_parse(controller, update->request->values->dependency, update->conditions, &update->refusal);
    }
    if (update->has_bad_conditions) {
        *err = update->refusal;
        return false;
    }
    Job *draft = update->conditions;
    draft->id = job->record->id;
    draft->array_id = job->record->array_id;
    draft->array_task = job->record->array_task;
    if (!conditions_fit(draft, MAX(update->job_count, update->conditions_given + 1), err))
        return false;
    return !conditions_are_circular(controller, draft) || FAIL(err, "Circular job dependency");
}

bool job_update(struct controller *controller, struct job *job, struct update *update, struct error *err)
{
    const ChangeJobs *request = update->request;
    if (!may_change(job, update, err))
        return false;
    uint32_t limit = new_time_limit(request, job->record->time_limit_min);
    if (request->time_change_min && !limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, "the job has no time limit to add to or take from");
    if (limit == UNLIMITED && controller->cluster->settings.hooks.needs_time_limit)
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, NEEDS_TIME_LIMIT);
    if (job->run && limit > job->record->time_limit_min && !update->by_admin)
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can give a running job more time");

    bool redepends = changes(request, "dependency");
    if (redepends && !read_conditions(controller, job, update, err))
        return false;
    if (!find_spec(controller, job, update, err) || !has_quota(controller, job, update, err))
        return false;
    if (redepends) {
        conditions_copy(job->record, update->conditions);
        update->conditions_given++;
    }
    apply(controller, job, update, limit);
    return true;
}

void update_finish(struct controller *controller, struct update *update)
{
    spec_put(controller, update->from);
    spec_put(controller, update->to);
    record_free(update->conditions);
}
