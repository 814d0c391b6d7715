#include "daemon/controller/requests/submit.h"

#include <assert.h>

#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/requests/array_draft.h"
#include "daemon/controller/requests/clients.h"
#include "daemon/controller/requests/crontab.h"
#include "daemon/controller/requests/dedup.h"
#include "daemon/controller/requests/estimate.h"
#include "daemon/controller/requests/het_submit.h"
#include "daemon/controller/requests/job_submit.h"
#include "daemon/controller/requests/step_create.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/relays.h"
#include "daemon/controller/tables/specs.h"
#include "lib/base/ranges.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

enum { LARGEST_PAYLOAD = 16 << 20 };

bool validate_submit(const struct call *call)
{
    const Submit *submit = call->message->submit;
    const JobSpec *spec = submit->spec;
    bool has_script = submit->payload && submit->payload->script.len;
    if (!spec || (unsigned)spec->kind > JOB_KIND__SALLOC || (spec->kind == JOB_KIND__BATCH && !has_script))
        return FAIL(call->err, "Job missing script, or request incomplete");
    if (submit_count_specs(submit) > MAX_COMPONENTS)
        return REFUSE(call->err, ERR_TOO_LONG, "a heterogeneous job can have at most %d components", MAX_COMPONENTS);
    for (size_t i = 0; i < submit_count_specs(submit); i++)
        if (!job_fields_check_sizes(submit_spec(submit, i), call->err))
            return false;
    if (!crontab_check_submit(call))
        return false;
    if (submit->payload && protobuf_c_message_get_packed_size(&submit->payload->base) > LARGEST_PAYLOAD)
        return REFUSE(call->err, ERR_TOO_LONG, "the script, its arguments and the environment can have 16 MiB");
    uint32_t largest_script = call->controller->cluster->settings.max_script_size;
    if (submit->payload && submit->payload->script.len > largest_script)
        return REFUSE(call->err, ERR_TOO_LONG, "a script can have %u bytes (max_script_size)", largest_script);
    return true;
}

/* The job is the caller's, whatever user it names. What job_submit.lua has set is the site's own doing. */
bool authorize_submit(const struct call *call)
{
    const Submit *submit = call->message->submit;
    if (!machine_may_claim_group(call))
        return false;
    bool needs_operator = false;
    for (size_t i = submit->screened; i < submit_count_specs(submit); i++)
        needs_operator |= submit_spec(submit, i)->nice < 0 || job_fields_need_operator(submit_spec(submit, i));
    if (needs_operator && !call->passed_job_submit && !caller_is_operator(call))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can raise a job's priority");
    for (size_t i = 0; i < submit_count_specs(submit); i++)
        if (submit_spec(submit, i)->reboot && caller_level(call) != PERSON__LEVEL__Administrator)
            return REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can reboot nodes");
    return true;
}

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

static bool has_room(const struct controller *controller, size_t count, struct error *err)
{
    uint32_t most = controller->cluster->settings.max_job_count;
    if (shutdown_is_under_way(controller))
        return FAIL(err, "The cluster is shutting down");
    if (jobs_in_memory(controller) + count > most)
        return FAIL_HINTED(err, "Resource temporarily unavailable",
                           "the controller keeps at most %u waiting, running and recent jobs (MaxJobCount)", most);
    if (jobs_last_id(controller) + count >= STEP_INTERACTIVE)
        return FAIL(err, "The cluster has used up its job ids");
    return true;
}

static bool meets_deadline(const struct controller *controller, const JobSpec *spec, struct error *err)
{
    if (MAX(now_s(controller), spec->begin_time) > spec_last_start(spec))
        return REFUSE(err, ERR_INVALID_TIME_LIMIT, "the job cannot end before its --deadline");
    return true;
}

static struct spec *make_spec(const struct call *call, size_t index)
{
    const Submit *submit = call->message->submit;
    JobSpec *record = record_clone(submit_spec(submit, index));
    record->kind = submit->spec->kind;
    record->no_shell = submit->spec->no_shell;
    record->het_size = submit->n_components ? (uint32_t)submit_count_specs(submit) : 0;
    record->token = 0;
    record->is_drawn_in = false;
    if (record->reboot) { /* no other job could outlast that */
        record->exclusive = true;
        record->exclusive_to_owner = false;
    }
    record->uid = call->caller->uid;
    record->gid = call->caller->gid;
    record_set_text(&record->submit_machine, call->caller->via ? call->caller->via->name : "");
    record_set_text(&record->qos_choices, "");
    record_set_text(&record->user, user_cache_name(call->controller->users, record->uid));
    record_set_text(&record->group, user_cache_group_name(call->controller->users, record->gid));
    if (record->requeue == CHOICE__DEFAULT)
        record->requeue = call->controller->cluster->settings.requeue ? CHOICE__YES : CHOICE__NO;
    return spec_new(record);
}

static uint32_t next_id(const struct controller *controller)
{
    return MAX(jobs_last_id(controller) + 1, controller->cluster->settings.first_job_id);
}

/* A loop that submits the same thing many times then costs as little memory as an array does. The spec of a job that is
 * over may have left the store, and one that names a reservation is changed in place when that ends. */
static struct spec *find_equal_spec(const struct controller *controller, const JobSpec *record)
{
    SCOPED(buf, own);
    SCOPED(buf, other);
    const struct job *last = job_find(controller, jobs_last_id(controller));
    if (!last || job_is_over(last->record) || *record->array || *record->reservation ||
        !streq(record->submit_line, last->spec->record->submit_line))
        return NULL;
    record_pack(&own, record);
    record_pack(&other, last->spec->record);
    return own.size == other.size && memcmp(own.data, other.data, own.size) == 0 ? last->spec : NULL;
}

/* Its jobs have been filled in, and are to be stored. */
static void enter(const struct call *call, struct submission *submission)
{
    struct controller *controller = call->controller;
    const JobSpec *spec = submission->jobs->spec->record;
    submission->throttle = spec->array_throttle;
    submission_add(controller, submission);
    if (spec->kind == JOB_KIND__BATCH)
        submission_set_payload(controller, submission, call->message->submit->payload);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        if (job == submission->jobs || spec->het_size ||
            submission->jobs->counted_in.count) /* or no limit counts them */
            job_count_submitted(controller, job, true);
        job_review_soon(controller, job);
    }
    statistics_count_submitted(controller, submission->count);
    dedup_note(call);
}

/* `indexes` is empty for a job that is no array. */
static struct submission *create(const struct call *call, struct spec *spec, const Job *model,
                                 const struct numbers *indexes)
{
    struct controller *controller = call->controller;
    struct spec *equal = find_equal_spec(controller, spec->record);
    if (equal)
        spec = equal;
    else
        spec_store(controller, spec);
    struct submission *submission = submission_new(next_id(controller), (uint32_t)MAX(indexes->count, 1));
    jobs_use_ids(controller, submission->id + submission->count - 1);
    for (uint32_t i = 0; i < submission->count; i++) {
        struct job *job = submission_make_job(submission, i, spec, model, indexes);
        job_touch(controller, job);
        namesakes_place(controller, job);
    }
    enter(call, submission);
    return submission;
}

/* Work on many jobs may put off a job's first review, and the passes after that. Returns whether it has parked the
 * request for those. */
static bool awaits_verdict(const struct call *call, const struct job *job)
{
    bool is_queued = sched_is_queued(&job->sched);
    bool awaits_review = !is_queued && !call->peer->errand && reviews_are_due(call->controller);
    bool awaits_pass = is_queued && queue_awaits_pass(call->controller);
    if (job_phase(job->record) != JOB_PENDING || (!awaits_review && !awaits_pass))
        return false;
    errand_begin_plain(call->peer);
    if (awaits_pass)
        call_await_read(call, NEWS_OF_PASS);
    else
        call_await_turn(call);
    return true;
}

/* An srun or salloc is told whether its job has started at once, and then waits for it. */
static bool acknowledge(const struct call *call, struct job *job)
{
    SCOPED(buf, note);
    bool is_interactive = job->spec->record->kind != JOB_KIND__BATCH;
    if (is_interactive && !call->peer->errand) {
        client_attach(call->controller, call->peer, job);
        queue_advance(call->controller);
    }
    if (is_interactive && awaits_verdict(call, job))
        return true;
    if (job->spec->record->kind == JOB_KIND__SRUN && call->message->submit->first_step)
        step_create_ahead(call, call->message->submit->first_step, job);
    Submitted submitted = SUBMITTED__INIT;
    EACH_OF_HET (component, job) {
        if (!note.size)
            spec_describe_bar(component->spec, &note);
        submitted.configuring |= component->record->configuring;
    }
    submitted.job_id = job->record->id;
    submitted.started = job->record->start_time != 0;
    submitted.note = (char *)buf_text(&note);
    submitted.ignored = (char *)spec_ignored_option(call->controller, call->message->submit->spec);
    call_answer(call, MESSAGE(SUBMITTED, submitted, &submitted));
    if (is_interactive)
        return client_await_start(call, job);
    return true;
}

/* The answer has a turn of its own, by when the tasks have been reviewed. */
static bool go_on_with_array(const struct call *call)
{
    struct controller *controller = call->controller;
    struct array_draft *draft = CONTAINER_OF(call->peer->errand, struct array_draft, errand);
    if (!draft->submission) {
        struct job *first = job_find(controller, draft->id);
        return first ? acknowledge(call, first) : FAIL_CODE(call->err, ERR_ALREADY_DONE);
    }
    if (array_draft_advance(controller, draft)) {
        /* Other requests may have been served since it was admitted. */
        if (!spec_shape(controller, draft->spec, call->err) ||
            !spec_has_quota(controller, draft->spec, draft->made, call->err) ||
            !has_room(controller, draft->made, call->err))
            return false;
        enter(call, array_draft_take(controller, draft));
    }
    call_await_turn(call);
    return true;
}

/* Reads the array's indexes, and the dependency into `model`, on the way. */
static bool admit(const struct call *call, struct spec *spec, Job *model, struct numbers *indexes)
{
    struct controller *controller = call->controller;
    struct error *err = call->err;
    if (!spec_admit(controller, spec, ENTERS_PARTITIONS, err))
        return false;
    if (!call_names_are_known(call, err)) /* of the groups that it went by */
        return false;
    if (!read_array(&controller->cluster->settings, spec->record, indexes, err))
        return false;
    const char *dependency = spec->record->dependency;
    if (!conditions_have_targets(call, dependency) || !conditions_parse(controller, dependency, model, err))
        return false;
    size_t count = MAX(indexes->count, 1);
    return conditions_fit(model, count, err) && spec_has_quota(controller, spec, count, err) &&
           meets_deadline(controller, spec->record, err) && has_room(controller, count, err);
}

static void complete_model(const struct call *call, const struct spec *spec, Job *model)
{
    model->submit_time = now_s(call->controller);
    model->token = call->message->submit->spec->token;
    if (spec->record->admin_hold)
        model->hold = REASON__JobHeldAdmin;
    else if (spec->record->hold)
        model->hold = REASON__JobHeldUser;
    job_apply_spec(model, spec);
}

/* Takes over the shape. */
static struct job *create_het(const struct call *call, struct spec *const *specs, Job *const *models,
                              struct shape *shape)
{
    struct controller *controller = call->controller;
    struct submission *submission = submission_new(next_id(controller), specs[0]->record->het_size);
    jobs_use_ids(controller, submission->id + submission->count - 1);
    submission->het_shape = shape;
    for (uint32_t i = 0; i < submission->count; i++) {
        models[i]->het_id = submission->id;
        models[i]->het_size = submission->count;
        spec_store(controller, specs[i]);
        struct job *job = submission_make_job(submission, i, specs[i], models[i], &(struct numbers){0});
        job_touch(controller, job);
        namesakes_place(controller, job);
    }
    enter(call, submission);
    return submission->jobs;
}

static bool submit_het(const struct call *call, struct spec *const *specs, Job *const *models, size_t count)
{
    struct controller *controller = call->controller;
    for (size_t i = 0; i < count; i++) {
        SCOPED(numbers, indexes);
        if (!admit(call, specs[i], models[i], &indexes))
            return false;
        complete_model(call, specs[i], models[i]);
    }
    struct shape *shape =
        has_room(controller, count, call->err) ? het_admit(controller, specs, count, call->err) : NULL;
    if (!shape)
        return false;
    if (!call->message->submit->test_only)
        return acknowledge(call, create_het(call, specs, models, shape));
    bool ok = estimate_het_start(call, specs, shape, next_id(controller), models[0]);
    sched_put_shape(controller->sched, shape);
    return ok;
}

static bool submit_new(const struct call *call, struct spec *spec, Job *model)
{
    SCOPED(numbers, indexes);
    if (!admit(call, spec, model, &indexes))
        return false;
    complete_model(call, spec, model);
    if (call->message->submit->test_only)
        return estimate_start(call, spec, next_id(call->controller), model);
    if (hold_is_few(call->controller, indexes.count))
        return acknowledge(call, create(call, spec, model, &indexes)->jobs);
    call->peer->errand = &array_draft_new(call->controller, next_id(call->controller), spec, model, &indexes)->errand;
    return go_on_with_array(call);
}

static bool submit_specs(const struct call *call)
{
    struct spec *specs[MAX_COMPONENTS] = {0};
    Job *models[MAX_COMPONENTS] = {0};
    size_t count = submit_count_specs(call->message->submit);
    assert(count >= 1 && count <= MAX_COMPONENTS);
    for (size_t i = 0; i < count; i++) {
        specs[i] = make_spec(call, i);
        models[i] = record_new(&job__descriptor);
    }
    bool ok = count > 1 ? submit_het(call, specs, models, count) : submit_new(call, specs[0], models[0]);
    for (size_t i = 0; i < count; i++) {
        record_free(models[i]);
        spec_put(call->controller, specs[i]);
    }
    return ok;
}

/* JobSubmitPlugins=require_timelimit, for the components from that one on. */
static bool has_time_limit(const struct call *call, size_t first)
{
    for (size_t i = first; i < submit_count_specs(call->message->submit); i++) {
        uint32_t limit_min = submit_spec(call->message->submit, i)->time_limit_min;
        if (!limit_min)
            return FAIL_HINTED(call->err, "Time limit specification required, but not provided", NEEDS_TIME_LIMIT);
        if (limit_min == UNLIMITED)
            return REFUSE(call->err, ERR_INVALID_TIME_LIMIT, NEEDS_TIME_LIMIT);
    }
    return true;
}

bool handle_submit(const struct call *call)
{
    if (call->peer->errand && errand_is_plain(call->peer->errand)) { /* see awaits_verdict() */
        struct job *job = job_find(call->controller, call->peer->client_of);
        return job ? acknowledge(call, job) : FAIL_CODE(call->err, ERR_ALREADY_DONE);
    }
    struct job *earlier = dedup_find_job(call);
    if (!earlier && dedup_was_overtaken(call))
        return FAIL_CODE(call->err, ERR_ALREADY_DONE);
    JobKind kind = earlier ? earlier->spec->record->kind : call->message->submit->spec->kind;
    if (kind != JOB_KIND__BATCH && !client_may_attach(call, earlier))
        return false;
    if (earlier) {
        errand_end(call->controller, call->peer); /* any draft of its own is not needed */
        return acknowledge(call, earlier);
    }
    if (call->peer->errand)
        return go_on_with_array(call);
    /* It would be told that it has not started, though there may be room. */
    if (kind != JOB_KIND__BATCH && reshape_is_under_way(call->controller) && queue_awaits_pass(call->controller))
        return call_await_read(call, NEWS_OF_PASS);

    user_cache_name(call->controller->users, call->caller->uid);
    user_cache_group_name(call->controller->users, call->caller->gid);
    if (!call_names_are_known(call, call->err))
        return false;
    const struct hooks *hooks = &call->controller->cluster->settings.hooks;
    if (hooks->needs_it_before_lua && !call->passed_job_submit &&
        !has_time_limit(call, call->message->submit->screened))
        return false;
    if (job_submit_ask(call))
        return true;
    if (hooks->needs_time_limit && !hooks->needs_it_before_lua && !has_time_limit(call, 0))
        return false;
    return submit_specs(call);
}
