/* Putting a submission or a change before job_submit.lua, without waiting for it. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"
#include "lib/model/filter.h"
#include "lib/policy/admission.h"

static void add_partitions(const struct cluster *cluster, Vet *vet, struct arena *arena)
{
    vet->partitions = ARENA_NEW(arena, PartitionInfo *, cluster->partitions.count);
    vet->partition_cpus = ARENA_NEW(arena, uint32_t, cluster->partitions.count);
    VEC_EACH (partition, &cluster->partitions) {
        for (size_t i = 0; i < partition->node_count; i++)
            vet->partition_cpus[vet->n_partitions] += cluster->nodes.items[partition->nodes[i]].cpus;
        vet->partitions[vet->n_partitions++] = describe_partition(cluster, partition, arena);
    }
    vet->n_partition_cpus = vet->n_partitions;
}

static void add_defaults(const struct controller *controller, Vet *vet)
{
    const struct policy *policy = controller->policy;
    const Association *usual = policy_association(policy, vet->spec->user, "", ""),
                      *named = policy_association(policy, vet->spec->user, vet->spec->account, vet->spec->partition);
    vet->default_account = usual ? usual->account : "";
    vet->default_qos = (char *)tree_default_qos(&policy->tree, named);
}

/* The tasks of an array that still share a spec are put before it once. */
static void add_jobs(const struct call *call, Vet *vet, struct arena *arena)
{
    const JobFilter *filter = call->message->change_jobs->filter;
    SCOPED(job_set, jobs);
    for (size_t i = 0; i < filter->n_jobs; i++)
        jobs_named(call->controller, filter->jobs[i], &jobs);
    if (!filter->n_jobs)
        jobs_all(call->controller, &jobs);
    vet->jobs = ARENA_NEW(arena, JobInfo *, jobs.count);
    VEC_EACH (job, &jobs) {
        if ((vet->n_jobs && vet->jobs[vet->n_jobs - 1]->spec == (*job)->spec->record) ||
            job_has_ended((*job)->record) || !filter_matches(filter, (*job)->record, (*job)->spec->record) ||
            !peer_may_change(call->controller, call->peer, *job))
            continue;
        JobInfo *info = vet->jobs[vet->n_jobs++] = ARENA_NEW(arena, JobInfo, 1);
        job_info__init(info);
        info->job = (*job)->record;
        info->spec = (*job)->spec->record;
    }
}

/* To the script, a hold is a priority of 0 and a release an infinite one. */
static JobSpec values_of(const ChangeJobs *change)
{
    JobSpec values = JOB_SPEC__INIT;
    values.hold = change->action != CHANGE_JOBS__ACTION__RELEASE;
    values.priority = values.hold ? 0 : UNLIMITED;
    return change->action == CHANGE_JOBS__ACTION__UPDATE ? *change->values : values;
}

bool vetting_begin(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct controller_io *io = controller->io;
    const struct settings *site = &controller->cluster->settings;
    bool is_new = call->message->body_case == MESSAGE__BODY_SUBMIT;
    if (call->vetted || !*site->hooks.job_submit)
        return false;
    if (call->peer->being_vetted) /* a command waits for each answer, so this is no command */
        return true;
    SCOPED(arena, arena);
    JobSpec spec = is_new ? *call->message->submit->spec : values_of(call->message->change_jobs);
    Vet vet = VET__INIT;
    vet.uid = spec.uid = call->peer->uid;
    spec.gid = call->peer->gid;
    spec.user = arena_strdup(&arena, peer_name(controller, call->peer));
    vet.spec = &spec;
    vet.script = (char *)site->hooks.job_submit;
    vet.cluster = (char *)site->name;
    vet.timeout_s = lua_timeout_s(site);
    vet.payload = is_new ? call->message->submit->payload : NULL;
    if (!is_new) {
        vet.fields = call->message->change_jobs->fields;
        vet.n_fields = call->message->change_jobs->n_fields;
        add_jobs(call, &vet, &arena);
    }
    if (!is_new && !vet.n_jobs)
        return false;
    add_partitions(controller->cluster, &vet, &arena);
    add_defaults(controller, &vet);
    call->peer->being_vetted = record_clone(call->message);
    io->vet(io->context, call->peer->connection, &vet);
    return true;
}

static void refuse(const struct call *call, uint32_t job_id)
{
    const struct job *job = job_find(call->controller, job_id);
    if (!job) {
        frame_put_failure(peer_outbox(call->controller, call->peer), call->err);
        return;
    }
    SCOPED(buf, name);
    Done done = DONE__INIT;
    JobFailure failure = JOB_FAILURE__INIT;
    job_format_id(&name, job->record);
    failure.job = name.data;
    failure.text = call->err->text;
    done.failures = (JobFailure *[]){&failure};
    done.n_failures = 1;
    peer_send(call->controller, call->peer, MESSAGE(DONE, done, &done));
}

static void go_ahead(struct call call, const Vetted *vetted)
{
    Message message = *call.message;
    Submit submit;
    ChangeJobs change;
    if (message.body_case == MESSAGE__BODY_SUBMIT) {
        submit = *message.submit;
        submit.spec = vetted->spec;
        submit.payload = vetted->payload ? vetted->payload : submit.payload;
        message.submit = &submit;
    } else {
        change = *message.change_jobs;
        change.values = vetted->spec;
        change.fields = vetted->fields;
        change.n_fields = vetted->n_fields;
        message.change_jobs = &change;
    }
    call.message = &message;
    peer_dispatch(&call);
}

void controller_vetted(struct controller *controller, struct peer *peer, const Message *answer)
{
    struct error err;
    struct call call = {controller, peer, peer->being_vetted, &err, true};
    const Vetted *vetted = answer->body_case == MESSAGE__BODY_VETTED && answer->vetted->spec ? answer->vetted : NULL;
    peer->being_vetted = NULL;
    if (vetted && *vetted->said) {
        Said said = SAID__INIT;
        said.lines = vetted->said;
        said.is_error = *vetted->refusal != 0;
        peer_send(controller, peer, MESSAGE(SAID, said, &said));
    }
    if (vetted && !*vetted->refusal) {
        go_ahead(call, vetted);
    } else if (vetted) {
        error_set(&err, "%s", vetted->refusal);
        if (!*vetted->said)
            error_hint(&err, "the site's job_submit.lua refused it, and gave no reason");
        refuse(&call, vetted->refused_job);
    } else {
        error_set(&err, "%s",
                  answer->body_case == MESSAGE__BODY_FAILURE ? answer->failure->text : "job_submit.lua gave no answer");
        error_hint(&err, "that script is the site's; tell an administrator");
        log_line("%s", err.text);
        refuse(&call, 0);
    }
    record_free(call.message);
}
