/* New jobs, and the commands that wait for them. */
#include "daemon/controller/internal.h"
#include "lib/base/ranges.h"
#include "lib/sched/whatif.h"
#include "lib/store/lookup.h"

enum { LARGEST_PAYLOAD = 16 << 20 };

static bool read_array(const struct settings *site, JobSpec *spec, struct numbers *indexes, struct error *err)
{
    SCOPED(arena, arena);
    const char *throttle = strchr(spec->array, '%');
    const char *list = arena_copy(&arena, spec->array, strcspn(spec->array, "%"));
    uint32_t most = MIN(site->max_array_size, LARGEST_ARRAY_INDEX + 1);
    spec->array_count = spec->array_min = spec->array_max = spec->array_step = spec->array_throttle = 0;
    if (!*spec->array)
        return true;
    if (!most || spec->kind != JOB_KIND__BATCH)
        return REFUSE(err, ERR_INVALID_ARRAY, "arrays are for batch jobs, where MaxArraySize is above 0");
    if (!ranges_parse(list, most - 1, indexes) || (throttle && !parse_u32(throttle + 1, &spec->array_throttle)))
        return REFUSE(err, ERR_INVALID_ARRAY,
                      "write indexes from 0 to %u (MaxArraySize), such as 0-15, 1,3,5 or 0-99:2%%4", most - 1);
    if (indexes->count > site->max_array_tasks)
        return REFUSE(err, ERR_ARRAY_TOO_LARGE, "an array can have at most %u tasks (max_array_tasks)",
                      site->max_array_tasks);

    spec->array_count = (uint32_t)indexes->count;
    spec->array_min = indexes->items[0];
    spec->array_max = indexes->items[indexes->count - 1];
    spec->array_step = indexes->count > 1 ? indexes->items[1] - indexes->items[0] : 1;
    for (size_t i = 2; i < indexes->count; i++)
        if (indexes->items[i] - indexes->items[i - 1] != spec->array_step)
            spec->array_step = 1;
    return true;
}

static bool is_well_formed(const struct call *call)
{
    const Submit *submit = call->message->submit;
    const JobSpec *spec = submit->spec;
    if (!spec || (unsigned)spec->kind > JOB_KIND__SALLOC ||
        (spec->kind == JOB_KIND__BATCH && (!submit->payload || !submit->payload->script.len)))
        return FAIL(call->err, "Job missing script, or request incomplete");
    if (!spec_check_size(spec, call->err))
        return false;
    if (submit->payload && protobuf_c_message_get_packed_size(&submit->payload->base) > LARGEST_PAYLOAD)
        return REFUSE(call->err, ERR_TOO_LONG, "the script, its arguments and the environment can have 16 MiB");
    uint32_t largest_script = call->controller->cluster->settings.max_script_size;
    if (submit->payload && submit->payload->script.len > largest_script)
        return REFUSE(call->err, ERR_TOO_LONG, "a script can have %u bytes (max_script_size)", largest_script);
    if ((spec->nice < 0 || spec->priority || spec->site_factor || *spec->admin_comment) && !call->vetted &&
        !peer_level(call->controller, call->peer))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can raise a job's priority");
    return true;
}

static bool has_room(const struct controller *controller, size_t count, struct error *err)
{
    uint32_t most = controller->cluster->settings.max_job_count;
    if (controller->closer)
        return FAIL(err, "The cluster is shutting down");
    if (controller->job_count + count > most)
        return FAIL_HINTED(err, "Resource temporarily unavailable",
                           "the controller keeps at most %u waiting, running and recent jobs (MaxJobCount)", most);
    return controller->last.last_job_id + count < STEP_INTERACTIVE || FAIL(err, "The cluster has used up its job ids");
}

static bool meets_deadline(const struct controller *controller, const JobSpec *spec, struct error *err)
{
    return MAX(now_s(controller), spec->begin_time) <= spec_last_start(spec) ||
           REFUSE(err, ERR_INVALID_TIME_LIMIT, "the job cannot end before its --deadline");
}

static struct spec *make_spec(const struct call *call)
{
    JobSpec *record = record_clone(call->message->submit->spec);
    record->token = 0;
    record->uid = call->peer->uid;
    record->gid = call->peer->gid;
    record_set_text(&record->user, directory_user(call->controller->directory, record->uid));
    record_set_text(&record->group, directory_group(call->controller->directory, record->gid));
    if (record->requeue == CHOICE__DEFAULT)
        record->requeue = call->controller->cluster->settings.requeue ? CHOICE__YES : CHOICE__NO;
    return spec_new(record, call->controller->last.last_spec_id + 1);
}

static uint32_t next_id(const struct controller *controller)
{
    return MAX(controller->last.last_job_id + 1, controller->cluster->settings.first_job_id);
}

/* A loop that submits the same thing many times then costs as little memory as an array does. The spec of a job that is
 * over may have left the store, and one that names a reservation is changed in place when that ends. */
static struct spec *find_equal_spec(const struct controller *controller, const JobSpec *record)
{
    SCOPED(buf, own);
    SCOPED(buf, other);
    const struct job *last = job_find(controller, controller->last.last_job_id);
    if (!last || job_is_over(last->record) || *record->array || *record->reservation ||
        !streq(record->submit_line, last->spec->record->submit_line))
        return NULL;
    record_pack(&own, record);
    record_pack(&other, last->spec->record);
    return own.size == other.size && memcmp(own.data, other.data, own.size) == 0 ? last->spec : NULL;
}

static struct family *create(const struct call *call, struct spec *spec, const Job *model,
                             const struct numbers *indexes)
{
    struct controller *controller = call->controller;
    struct spec *equal = find_equal_spec(controller, spec->record);
    struct family *family = family_add(controller, next_id(controller), (uint32_t)MAX(indexes->count, 1));
    family->throttle = spec->record->array_throttle;
    controller->last.last_job_id = family->id + family->count - 1;
    if (equal) {
        spec = equal;
    } else {
        controller->last.last_spec_id = spec->id;
        batch_put_spec(&controller->batch, spec->id, spec->record);
    }
    if (spec->record->kind == JOB_KIND__BATCH) {
        family->payload = record_clone(call->message->submit->payload);
        family->payload_size = protobuf_c_message_get_packed_size(&family->payload->base);
        batch_put_payload(&controller->batch, family->id, family->payload);
        VEC_PUSH(&controller->new_families, family->id);
    }
    for (uint32_t i = 0; i < family->count; i++) {
        struct job *job = &family->jobs[i];
        job->spec = spec;
        spec->users++;
        job->record = record_clone(model);
        job->record->id = family->id + i;
        job->record->array_id = indexes->count ? family->id : 0;
        job->record->array_task = indexes->count ? indexes->items[i] : 0;
        job_count(controller, job, true);
        job_touch(controller, job);
        job_review_soon(controller, job);
    }
    controller->statistics->submitted += family->count;
    return family;
}

/* An srun or salloc job lasts only as long as its caller, until the supervisors take over the watch. */
static void attach(struct peer *peer, struct job *job)
{
    job->client = peer;
    peer->client_of = job->record->id;
}

static void acknowledge(const struct call *call, struct job *job)
{
    struct controller *controller = call->controller;
    SCOPED(buf, note);
    Submitted submitted = SUBMITTED__INIT;
    bool interactive = job->spec->record->kind != JOB_KIND__BATCH;
    if (interactive) {
        attach(call->peer, job);
        job_review_soon(controller, job);
        queue_advance(controller);
    }
    spec_describe_bar(job->spec, &note);
    submitted.job_id = job->record->id;
    submitted.started = job->record->start_time != 0;
    submitted.note = (char *)buf_text(&note);
    peer_send(controller, call->peer, MESSAGE(SUBMITTED, submitted, &submitted));
    if (interactive)
        controller_receive(controller, call->peer, MESSAGE(AWAIT_START, await_start, job->record->id));
}

/* With the jobs that wait, if it can be told so far ahead. */
static bool rehearse(struct controller *controller, const struct spec *spec, int64_t now, Job *model)
{
    struct whatif *whatif = whatif_new(controller->sched, &(struct numbers){0});
    whatif_watch(whatif, &(struct sched_job){.eligible_since = now, .ages_since = now}, spec->shapes.items,
                 spec->shapes.count, NULL, spec_priority(spec->record), next_id(controller));
    int64_t start = whatif_foresee(whatif, now);
    if (whatif_alloc(whatif)) {
        model->start_time = start;
        shares_from_alloc(controller->cluster, whatif_alloc(whatif), model);
    }
    whatif_free(whatif);
    return model->start_time;
}

static void foresee_alone(struct controller *controller, const struct spec *spec, int64_t now, Job *model)
{
    VEC_EACH (shape, &spec->shapes) {
        SCOPED(alloc, alloc);
        int64_t start;
        alloc.shape = *shape;
        if (shape_bar(*shape) == REASON__None &&
            sched_foresee(controller->sched, *shape, now, &start, &alloc.placement) &&
            (!model->start_time || start < model->start_time)) {
            model->start_time = start;
            shares_from_alloc(controller->cluster, &alloc, model);
        }
    }
}

static bool estimate(const struct call *call, const struct spec *spec, Job *model)
{
    struct controller *controller = call->controller;
    const Reservation *reservation = reservation_find(controller, spec->record->reservation);
    int64_t now = MAX(now_s(controller), MAX(spec->record->begin_time, reservation ? reservation->start_time : 0));
    sched_want_plan(controller->sched, now_s(controller));
    queue_advance(controller);
    if (spec_bar(spec) == REASON__None && !rehearse(controller, spec, now, model))
        foresee_alone(controller, spec, now, model);
    SCOPED(buf, why);
    spec_describe_bar(spec, &why);
    if (!model->start_time)
        return REFUSE(call->err,
                      spec_bar(spec) == REASON__OverLimit ? ERR_ACCOUNTING_POLICY
                      : why.size                          ? ERR_PARTITION_CONFIG_UNAVAILABLE
                                                          : ERR_NODE_NOT_AVAILABLE,
                      "%s", buf_text(&why));
    Submitted submitted = SUBMITTED__INIT;
    submitted.job_id = next_id(controller);
    submitted.estimate = model;
    peer_send(controller, call->peer, MESSAGE(SUBMITTED, submitted, &submitted));
    return true;
}

static bool submit_new(const struct call *call, struct spec *spec, Job *model)
{
    struct controller *controller = call->controller;
    SCOPED(numbers, indexes);
    if (!names_are_known(controller, call->err) || !spec_admit(controller, spec, call->err) ||
        !names_are_known(controller, call->err) ||
        !read_array(&controller->cluster->settings, spec->record, &indexes, call->err) ||
        !conditions_parse(controller, spec->record->dependency, model, call->err) ||
        !conditions_fit(model, indexes.count, call->err) ||
        !spec_has_quota(controller, spec, MAX(indexes.count, 1), call->err) ||
        !meets_deadline(controller, spec->record, call->err) || !has_room(controller, MAX(indexes.count, 1), call->err))
        return false;
    model->submit_time = now_s(controller);
    model->token = call->message->submit->spec->token;
    model->hold = spec->record->admin_hold ? REASON__JobHeldAdmin
                  : spec->record->hold     ? REASON__JobHeldUser
                                           : REASON__None;
    job_apply_spec(model, spec);
    if (call->message->submit->test_only)
        return estimate(call, spec, model);
    struct family *family = create(call, spec, model, &indexes);
    if (call->message->submit->repeated && model->token)
        repeat_note(call);
    acknowledge(call, family->jobs);
    return true;
}

/* JobSubmitPlugins=require_timelimit */
static bool has_time_limit(const struct call *call)
{
    uint32_t limit_min = call->message->submit->spec->time_limit_min;
    if (!limit_min)
        return FAIL_HINTED(call->err, "Time limit specification required, but not provided", NEEDS_TIME_LIMIT);
    return limit_min != UNLIMITED || REFUSE(call->err, ERR_INVALID_TIME_LIMIT, NEEDS_TIME_LIMIT);
}

static bool waits_for_no_job(const struct call *call)
{
    const struct job *job = job_find(call->controller, call->peer->client_of);
    return !job || job->client != call->peer ||
           FAIL(call->err, "This connection already waits for job %u", job->record->id);
}

static bool may_attach(const struct call *call)
{
    return call->message->submit->spec->kind == JOB_KIND__BATCH || waits_for_no_job(call);
}

bool handle_submit(const struct call *call)
{
    if (!is_well_formed(call))
        return false;
    struct job *earlier = repeat_find_job(call);
    if (!earlier && repeat_has_overtaken(call))
        return FAIL_CODE(call->err, ERR_ALREADY_DONE);
    if (earlier && earlier->client != call->peer && !may_attach(call))
        return false;
    if (earlier) {
        acknowledge(call, earlier);
        return true;
    }
    const struct hooks *hooks = &call->controller->cluster->settings.hooks;
    if (hooks->needs_it_before_lua && !call->vetted && !has_time_limit(call))
        return false;
    if (vetting_begin(call))
        return true;
    if (hooks->needs_time_limit && !hooks->needs_it_before_lua && !has_time_limit(call))
        return false;
    if (!may_attach(call))
        return false;
    struct spec *spec = make_spec(call);
    Job *model = record_new(&job__descriptor);
    bool ok = submit_new(call, spec, model);
    record_free(model);
    spec_put(call->controller, spec);
    return ok;
}

bool handle_await_start(const struct call *call)
{
    struct controller *controller = call->controller;
    struct job *job = job_find(controller, call->message->await_start);
    if (!job || job->spec->record->kind == JOB_KIND__BATCH)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (job->spec->record->uid != call->peer->uid)
        return FAIL_CODE(call->err, ERR_ACCESS_DENIED);
    if (job_has_ended(job->record)) {
        error_set(call->err, "Job allocation %u has been revoked", job->record->id);
        error_hint(call->err, "%s", job->record->failure);
        return false;
    }
    if (job->client != call->peer) {
        if (!waits_for_no_job(call))
            return false;
        attach(call->peer, job);
        job_review_soon(controller, job);
    }
    if (!job_is_ready(job)) {
        peer_park(controller, call->peer, call->message, job->record->id);
        return true;
    }
    job->run->is_handed_over = true;
    Allocation allocation;
    Site site;
    allocation_fill(controller, job, &allocation, &site);
    peer_send(controller, call->peer, MESSAGE(ALLOCATION, allocation, &allocation));
    return true;
}

bool handle_detach(const struct call *call)
{
    struct job *job = job_find(call->controller, call->peer->client_of);
    if (job && job->client == call->peer && job->run)
        job->client = NULL;
    return true;
}

/* `job` is NULL if it has left memory. */
static bool may_await_end(const struct call *call, const struct job *job)
{
    SCOPED(arena, arena);
    const struct controller *controller = call->controller;
    const struct peer *peer = call->peer;
    const JobSpec *spec;
    if (peer->is_confined && !(job && peer_is_on_node_of(peer, job)))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "this machine speaks only for the jobs that run on it");
    if (job)
        return peer_may_see(controller, peer, job) || FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!peer_is_kept_from_records(controller, peer, PRIVATE_JOBS))
        return true;
    if (!store_read_spec(controller->io->store, call->message->await_end, &arena, &spec, call->err))
        return false;
    if (spec && (spec->uid == peer->uid || peer_coordinates(controller, peer, spec->account)))
        return true;
    return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
}

bool handle_await_end(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct job *job = job_find(controller, call->message->await_end);
    if (!may_await_end(call, job))
        return false;
    if (job && job->family->unfinished) {
        peer_park(controller, call->peer, call->message, job->family->id);
        return true;
    }
    SCOPED(arena, arena);
    SCOPED(job_records, records);
    for (uint32_t i = 0; job && i < job->family->count; i++)
        VEC_PUSH(&records, job->family->jobs[i].record);
    if (!job && !store_read_jobs(controller->io->store, call->message->await_end, &arena, &records, call->err))
        return false;

    Finished finished = FINISHED__INIT;
    VEC_EACH (record, &records) {
        finished.status = status_worse(finished.status, (*record)->status);
        if (finished.state == JOB_STATE__PENDING || (*record)->state != JOB_STATE__COMPLETED)
            finished.state = (*record)->state;
    }
    if (finished.state == JOB_STATE__PENDING)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    peer_send(controller, call->peer, MESSAGE(FINISHED, finished, &finished));
    return true;
}
