#include "daemon/controller/requests/job_submit.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/client_hooks.h"
#include "daemon/controller/config/describe.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/requests/het_submit.h"
#include "daemon/controller/requests/resize.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"
#include "lib/model/filter.h"
#include "lib/policy/admission.h"
#include "lib/wire/channel.h"

static void add_partitions(const struct cluster *cluster, JobSubmitCall *question, struct arena *arena)
{
    question->partitions = ARENA_NEW(arena, PartitionInfo *, cluster->partitions.count);
    question->partition_cpus = ARENA_NEW(arena, uint32_t, cluster->partitions.count);
    VEC_EACH (partition, &cluster->partitions) {
        for (size_t i = 0; i < partition->node_count; i++)
            question->partition_cpus[question->n_partitions] += cluster->nodes.items[partition->nodes[i]].cpus;
        question->partitions[question->n_partitions++] = describe_partition(cluster, partition, arena);
    }
    question->n_partition_cpus = question->n_partitions;
}

static void add_qos_priorities(const struct controller *controller, JobSubmitCall *question, struct arena *arena)
{
    const Accounts *accounts = controller->policy->tree.record;
    question->qos_priorities = ARENA_NEW(arena, Amount *, accounts->n_qos);
    for (size_t i = 0; i < accounts->n_qos; i++) {
        Amount *amount = question->qos_priorities[question->n_qos_priorities++] = ARENA_NEW(arena, Amount, 1);
        amount__init(amount);
        amount->name = accounts->qos[i]->name;
        amount->count = accounts->qos[i]->priority;
    }
}

static void add_defaults(const struct controller *controller, JobSubmitCall *question)
{
    const struct policy *policy = controller->policy;
    const Association *fallback = policy_association(policy, question->spec->user, "", "");
    const Association *named =
        policy_association(policy, question->spec->user, question->spec->account, question->spec->partition);
    question->default_account = fallback ? fallback->account : "";
    question->default_qos = (char *)tree_default_qos(&policy->tree, named);
}

/* The tasks of an array that still share a spec are put before it once. Returns the id at which the next page of jobs
 * begins, or 0. */
static uint32_t add_jobs(const struct call *call, JobSubmitCall *question, struct arena *arena)
{
    enum { PAGE = 256, AT_ONCE = 2048 };
    const JobFilter *filter = call->message->change_jobs->filter;
    question->jobs = ARENA_NEW(arena, JobInfo *, PAGE);
    for (uint32_t from = filter->page_from;;) {
        SCOPED(job_set, jobs);
        jobs_named_or_all_from(call->controller, filter, from, AT_ONCE, &jobs);
        VEC_EACH (job, &jobs) {
            from = (*job)->record->id + 1;
            if ((question->n_jobs && question->jobs[question->n_jobs - 1]->spec == (*job)->spec->record) ||
                job_has_ended((*job)->record) || !filter_matches(filter, (*job)->record, (*job)->spec->record) ||
                !caller_may_change(call, *job))
                continue;
            if (question->n_jobs == PAGE)
                return (*job)->record->id;
            JobInfo *info = question->jobs[question->n_jobs++] = ARENA_NEW(arena, JobInfo, 1);
            job_info__init(info);
            info->job = (*job)->record;
            info->spec = (*job)->spec->record;
        }
        if (jobs.count < AT_ONCE)
            return 0;
    }
}

/* To the script, a hold is a priority of 0 and a release an infinite one. */
static JobSpec values_of(const ChangeJobs *change)
{
    if (change->action == CHANGE_JOBS__ACTION__UPDATE)
        return *change->values;
    JobSpec values = JOB_SPEC__INIT;
    values.hold = change->action != CHANGE_JOBS__ACTION__RELEASE;
    values.priority = values.hold ? 0 : UNLIMITED;
    return values;
}

/* The script is shown the longest limit that TimeLimit+= or -= leads to; or 0 if the jobs have none. */
static uint32_t longest_moved_limit(const JobSubmitCall *question, int32_t change_min)
{
    uint32_t longest = 0;
    for (size_t i = 0; i < question->n_jobs; i++)
        if (question->jobs[i]->job->time_limit_min != UNLIMITED)
            longest = MAX(longest, time_limit_moved(question->jobs[i]->job->time_limit_min, change_min));
    return longest;
}

static void keep_change(const struct call *call, JobSubmitCall *question, uint32_t next_page)
{
    ChangeJobs *kept = call->peer->with_job_submit->change_jobs;
    kept->filter->page_from = next_page;
    if (kept->action == CHANGE_JOBS__ACTION__UPDATE && kept->time_change_min)
        question->spec->time_limit_min = kept->values->time_limit_min =
            longest_moved_limit(question, kept->time_change_min);
}

bool job_submit_ask(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct controller_io *io = controller->io;
    const struct settings *site = &controller->cluster->settings;
    bool is_new = call->message->body_case == MESSAGE__BODY_SUBMIT;
    const Submit *submit = is_new ? call->message->submit : NULL;
    if (call->passed_job_submit || !*site->hooks.job_submit)
        return false;
    if (call->peer->with_job_submit) /* a command waits for each answer, so this is no command */
        return true;
    SCOPED(arena, arena);
    JobSpec spec = is_new ? *submit_spec(submit, submit->screened) : values_of(call->message->change_jobs);
    JobSubmitCall question = JOB_SUBMIT_CALL__INIT;
    question.uid = spec.uid = call->caller->uid;
    spec.gid = call->caller->gid;
    spec.user = arena_strdup(&arena, caller_name(call));
    question.spec = &spec;
    question.script = (char *)site->hooks.job_submit;
    question.cluster = (char *)site->name;
    question.timeout_s = lua_timeout_s(site);
    uint32_t next_page = 0;
    if (is_new) {
        question.payload = submit->screened ? NULL : submit->payload;
        question.component_case = submit->n_components ? JOB_SUBMIT_CALL__COMPONENT_HET_OFFSET : 0;
        question.het_offset = submit->screened;
    } else {
        question.fields = call->message->change_jobs->fields;
        question.n_fields = call->message->change_jobs->n_fields;
        next_page = add_jobs(call, &question, &arena);
    }
    if (!is_new && !question.n_jobs)
        return false;
    add_partitions(controller->cluster, &question, &arena);
    add_qos_priorities(controller, &question, &arena);
    add_defaults(controller, &question);
    call->peer->with_job_submit = record_clone(call->message);
    if (!is_new)
        keep_change(call, &question, next_page);
    io->run_job_submit(io->context, call->peer->connection, &question);
    return true;
}

/* `job_id` is that of the job whose change was refused, or 0. */
static void refuse(struct controller *controller, struct peer *peer, uint32_t job_id, const struct error *err)
{
    const struct job *job = job_find(controller, job_id);
    if (!job) {
        peer_send_failure(controller, peer, err);
        return;
    }
    SCOPED(buf, name);
    Done done = DONE__INIT;
    JobFailure failure = JOB_FAILURE__INIT;
    job_format_id(&name, job->record);
    failure.job = name.data;
    failure.text = (char *)err->text;
    done.failures = (JobFailure *[]){&failure};
    done.n_failures = 1;
    peer_send(controller, peer, MESSAGE(DONE, done, &done));
}

static void take_submitted(const JobSubmitResult *answer, struct changed_request *changed)
{
    Submit *submit = &changed->submit;
    size_t index = submit->screened++;
    if (index) {
        submit->components = memcpy(changed->components, submit->components, submit->n_components * sizeof(JobSpec *));
        submit->components[index - 1] = answer->spec;
        return;
    }
    submit->spec = answer->spec;
    if (answer->payload)
        submit->payload = answer->payload;
}

static void take_changes(const Message *request, const JobSubmitResult *answer, struct changed_request *changed)
{
    changed->message = *request;
    if (request->body_case == MESSAGE__BODY_SUBMIT) {
        changed->submit = *request->submit;
        take_submitted(answer, changed);
        changed->message.submit = &changed->submit;
    } else {
        changed->change = *request->change_jobs;
        if (changed->change.values && changed->change.values->time_limit_min != answer->spec->time_limit_min)
            changed->change.time_change_min = 0; /* the script's limit takes its place */
        changed->change.values = answer->spec;
        changed->change.fields = answer->fields;
        changed->change.n_fields = answer->n_fields;
        changed->message.change_jobs = &changed->change;
    }
}

bool job_submit_take_answer(struct controller *controller, struct peer *peer, const Message *request,
                            const Message *answer, struct changed_request *changed)
{
    struct error err;
    if (answer->body_case != MESSAGE__BODY_JOB_SUBMIT_RESULT || !answer->job_submit_result->spec) {
        bool has_failed = answer->body_case == MESSAGE__BODY_FAILURE;
        error_set(&err, "%s", has_failed ? answer->failure->text : "job_submit.lua gave no answer");
        error_hint(&err, "that script is the site's; tell an administrator");
        log_line("%s", err.text);
        refuse(controller, peer, 0, &err);
        return false;
    }
    const JobSubmitResult *verdict = answer->job_submit_result;
    if (*verdict->said) {
        Said said = SAID__INIT;
        said.lines = verdict->said;
        said.is_error = *verdict->refusal != '\0';
        peer_send(controller, peer, MESSAGE(SAID, said, &said));
    }
    if (*verdict->refusal) {
        error_set(&err, "%s", verdict->refusal);
        if (!*verdict->said)
            error_hint(&err, "the site's job_submit.lua refused it, and gave no reason");
        refuse(controller, peer, verdict->refused_job, &err);
        return false;
    }
    take_changes(request, verdict, changed);
    return true;
}

bool job_submit_has_seen_all(const Message *request)
{
    if (request->body_case == MESSAGE__BODY_SUBMIT)
        return request->submit->screened + 1 == submit_count_specs(request->submit);
    return !request->change_jobs->filter->page_from;
}
