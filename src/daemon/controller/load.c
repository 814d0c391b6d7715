/* Taking up where the last controller left off. */
#include "lib/store/load.h"
#include "daemon/controller/machines/machines.h"
#include "daemon/controller/restore/recovery.h"
#include "lib/conf/amend.h"
#include "lib/conf/conf.h"

struct loading {
    struct controller *controller;
    struct spec *spec;     /* of the previous job */
    struct family *family; /* of the previous job */
    uint32_t filled;       /* how many of that family's jobs have been read */
    int64_t newest_spec;   /* of that family */
    bool damaged;
};

static void load_amendment(void *context, bool of_partition, Amendment *amendment)
{
    amendment_keep(((struct loading *)context)->controller, of_partition, amendment, true);
    record_free(amendment);
}

static void load_node(void *context, NodeStatus *status)
{
    struct controller *controller = ((struct loading *)context)->controller;
    struct node_state *node = node_find(controller, status->name);
    node_history_load(controller, status);
    if (!node) {
        node_history_end(controller, status);
        record_free(status);
        return;
    }
    record_free(node->status);
    node->status = status;
    node->away_since = *status->boot_id && !status->given_up ? now_s(controller) : 0;
    node_apply_hardware(controller->cluster, status, &node->mismatches);
}

static void load_job(void *context, Job *record, int64_t spec_id, JobSpec *spec)
{
    struct loading *loading = context;
    if (spec) {
        spec_put(loading->controller, loading->spec);
        loading->spec = spec_new(spec, spec_id);
        directory_recall(loading->controller->directory, spec->uid, spec->user, spec->gid);
    }
    if (!loading->damaged && (!loading->family || loading->filled == loading->family->count)) {
        uint32_t count = record->array_id ? loading->spec->record->array_count : 1;
        loading->damaged = !count || count > LARGEST_ARRAY_INDEX + 1;
        loading->family = family_add(loading->controller, record->id, loading->damaged ? 1 : count);
        loading->filled = 0;
        loading->newest_spec = 0;
    }
    loading->damaged = loading->damaged || record->id != loading->family->id + loading->filled ||
                       (job_has_processes(record) && !record->n_node_allocs);
    if (loading->damaged) {
        record_free(record);
        return;
    }
    struct job *job = &loading->family->jobs[loading->filled++];
    job->record = record;
    job->spec = loading->spec;
    job->spec->users++;
    if (spec_id > loading->newest_spec) {
        loading->newest_spec = spec_id;
        loading->family->throttle = job->spec->record->array_throttle;
    }
    if (job_has_processes(record))
        run_begin(loading->controller, job);
}

static void load_step(void *context, Step *step)
{
    struct job *job = job_find(((struct loading *)context)->controller, step->job_id);
    if (job && job->run && job->record->attempt == step->attempt)
        VEC_PUSH(&job->run->steps, step);
    else
        record_free(step);
}

static void load_document(void *context, void *record)
{
    struct controller *controller = ((struct loading *)context)->controller;
    if (((const ProtobufCMessage *)record)->descriptor == &accounts__descriptor) {
        policy_free(controller->policy);
        accounts_upgrade_flags(record);
        controller->policy = policy_new(record);
    } else if (((const ProtobufCMessage *)record)->descriptor == &network__descriptor) {
        record_free(controller->network);
        controller->network = record;
    } else if (((const ProtobufCMessage *)record)->descriptor == &recovery__descriptor) {
        controller->recovery = record;
    } else {
        record_free(controller->reservations);
        reservations_upgrade_flags(record);
        controller->reservations = record;
    }
}

static void load_meter(void *context, Meter *meter)
{
    policy_load_meter(((struct loading *)context)->controller->policy, meter);
    record_free(meter);
}

static void load_outage(void *context, Outage *outage)
{
    node_history_check_outage(((struct loading *)context)->controller, outage);
    record_free(outage);
}

static void load_payload(void *context, uint32_t id, size_t size)
{
    struct controller *controller = ((struct loading *)context)->controller;
    struct job *job = job_find(controller, id);
    if (job)
        job->family->payload_size = MAX(1, size);
    else
        VEC_PUSH(&controller->spent_payloads, (struct spent_payload){id, size});
}

static void complete_spec(void *context, JobSpec *spec)
{
    const struct controller *controller = ((struct loading *)context)->controller;
    struct directory *directory = controller->directory;
    const struct partition *usual = cluster_find_partition(controller->cluster, "");
    if (usual && !*spec->partition)
        record_set_text(&spec->partition, usual->name);
    spec->gid = directory_primary_group(directory, spec->uid);
    record_set_text(&spec->user, directory_user(directory, spec->uid));
    record_set_text(&spec->group, directory_group(directory, spec->gid));
}

static void pass_on_notice(void *context, const char *text)
{
    controller_notice(((struct loading *)context)->controller, "%s", text);
}

static void resume(struct controller *controller, struct job *job)
{
    SCOPED(arena, arena);
    if (job_is_over(job->record))
        job_count_over(controller, job);
    if (job->run && recovery_awaits_job(controller, job)) /* its nodes will say whether it was launched */
        job->record->preparing = job->record->awaits_nodes = false;
    if (job->run && job->record->preparing)
        errand_prolog(controller, job);
    for (size_t i = 0; job->run && i < job->record->n_node_allocs; i++)
        if (!job->record->node_allocs[i]->ended && !node_find(controller, job->record->node_allocs[i]->node))
            job_lose_share(
                controller, job, i, true,
                arena_printf(&arena, "its node %s was taken out of the config", job->record->node_allocs[i]->node));
}

bool state_load(struct controller *controller, struct error *err)
{
    struct loading loading = {.controller = controller};
    struct store_visitor visitor = {
        .context = &loading,
        .amendment = load_amendment,
        .node = load_node,
        .job = load_job,
        .step = load_step,
        .document = load_document,
        .meter = load_meter,
        .open_outage = load_outage,
        .payload = load_payload,
        .complete_spec = complete_spec,
        .notice = pass_on_notice,
    };
    uint32_t age = controller->cluster->settings.min_job_age_s;
    conf_drop_amendments(controller->cluster); /* those that were stored are read again */
    bool ok = store_load(controller->io->store, age ? now_s(controller) - age : 0, now_s(controller), &visitor,
                         &controller->last, err);
    spec_put(controller, loading.spec);
    if (ok && (loading.damaged || (loading.family && loading.filled < loading.family->count)))
        ok = FAIL(err, "the database is damaged: job %u is incomplete", loading.family->id);
    if (!ok)
        return false;

    SCOPED(job_set, jobs);
    recovery_begin(controller);
    sched_set_up(controller, NULL);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs)
        resume(controller, *job);
    hooks_publish(controller);
    return !(controller->network->port || store_epoch(controller->io->store)) || network_open(controller, err);
}
