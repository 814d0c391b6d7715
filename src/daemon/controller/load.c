#include "daemon/controller/load.h"

#include <assert.h>

#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/jobs/waking.h"
#include "daemon/controller/machines/listen.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/nodes/hardware.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/crontabs.h"
#include "daemon/controller/tables/exclusions.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/restore.h"
#include "daemon/controller/tables/specs.h"
#include "daemon/controller/tables/triggers.h"
#include "daemon/controller/triggers/firing.h"
#include "lib/conf/amend.h"
#include "lib/store/load.h"

struct loading {
    struct controller *controller;
    struct spec *spec;             /* of the previous job */
    struct submission *submission; /* of the previous job */
    uint32_t filled;               /* how many of that submission's jobs have been read */
    int64_t newest_spec;           /* of that submission */
    bool damaged;
};

static struct controller *controller_of(void *context)
{
    return ((struct loading *)context)->controller;
}

static void load_amendment(void *context, bool of_partition, Amendment *amendment)
{
    amendment_load(controller_of(context), of_partition, amendment);
}

static void load_node(void *context, NodeStatus *status)
{
    struct controller *controller = controller_of(context);
    struct live_node *node = node_find(controller, status->name);
    node_history_load(controller, status);
    if (!node) {
        node_history_end(controller, status);
        record_free(status);
        return;
    }
    node_load(controller, node, status);
    node_apply_hardware(controller->cluster, status, &node->mismatches);
}

static bool is_next(const Job *record, const struct loading *loading)
{
    const struct submission *submission = loading->submission;
    uint32_t het_id = loading->filled ? submission->jobs->record->het_id : record->het_id;
    if (record->het_id != het_id || (het_id && (het_id != submission->id || record->het_size != submission->count)))
        return false;
    return record->id == submission->id + loading->filled;
}

static void load_job(void *context, Job *record, int64_t spec_id, JobSpec *spec)
{
    struct loading *loading = context;
    if (spec) {
        spec_put(loading->controller, loading->spec);
        loading->spec = spec_new(spec);
        loading->spec->id = spec_id;
        user_cache_recall(loading->controller->users, spec->uid, spec->user, spec->gid);
    }
    if (!loading->damaged && (!loading->submission || loading->filled == loading->submission->count)) {
        uint32_t count = record->array_id ? loading->spec->record->array_count : MAX(record->het_size, 1);
        loading->damaged = !count || count > LARGEST_ARRAY_INDEX + 1;
        loading->submission = submission_new(record->id, loading->damaged ? 1 : count);
        if (loading->damaged)
            submission_discard(loading->controller, loading->submission);
        loading->filled = 0;
        loading->newest_spec = 0;
    }
    if (!loading->damaged && !is_next(record, loading))
        loading->damaged = true;
    if (loading->damaged) {
        record_free(record);
        return;
    }
    struct job *job = submission_fill(loading->submission, loading->filled++, record, spec_get(loading->spec));
    if (loading->filled == 1)
        submission_add(loading->controller, loading->submission);
    if (spec_id > loading->newest_spec) {
        loading->newest_spec = spec_id;
        loading->submission->throttle = job->spec->record->array_throttle;
    }
    if (job_has_processes(record))
        run_begin(loading->controller, job);
}

static void load_step(void *context, Step *step)
{
    struct job *job = job_find(controller_of(context), step->job_id);
    if (job && job->run && job->record->attempt == step->attempt)
        VEC_PUSH(&job->run->steps, step);
    else
        record_free(step);
}

static void load_document(void *context, void *record)
{
    struct controller *controller = controller_of(context);
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)record)->descriptor;
    if (type == &accounts__descriptor) {
        accounts_upgrade_flags(record);
        policy_free(controller->policy);
        controller->policy = policy_new(record);
    } else if (type == &network__descriptor) {
        network_replace(controller, record);
    } else if (type == &crontab__descriptor) {
        crontab_put(controller, record);
    } else if (type == &recovery__descriptor) {
        restore_load(controller, record);
    } else if (type == &exclusions__descriptor) {
        exclusions_load(controller, record);
    } else if (type == &triggers__descriptor) {
        triggers_load(controller, record);
    } else {
        assert(type == &reservations__descriptor);
        reservations_load(controller, record);
    }
}

static void load_payload(void *context, uint32_t id, size_t size)
{
    jobs_load_payload(controller_of(context), id, size);
}

static void load_meter(void *context, Meter *meter)
{
    policy_load_meter(controller_of(context)->policy, meter);
    record_free(meter);
}

static void load_outage(void *context, Outage *outage)
{
    node_history_check_outage(controller_of(context), outage);
    record_free(outage);
}

/* Only for a spec that was lost, and nothing is being served yet, so the service is waited for. */
static void ask_now(const struct controller *controller, struct name_question question, struct name_answer *answer)
{
    name_service_ask(controller->io->names, controller->io->context, &question, answer);
    if (answer->outcome != LOOKUP_FOUND) {
        answer->id = question.kind == NAME_OF_USER ? question.uid : question.gid;
        buf_number(&answer->name, answer->id);
    }
}

static void complete_spec(void *context, JobSpec *spec)
{
    SCOPED(name_answer, user);
    SCOPED(name_answer, group);
    const struct controller *controller = controller_of(context);
    const struct partition *partition = cluster_find_partition(controller->cluster, "");
    if (partition && !*spec->partition)
        record_set_text(&spec->partition, partition->name);
    ask_now(controller, (struct name_question){NAME_OF_USER, .uid = spec->uid}, &user);
    spec->gid = user.id;
    ask_now(controller, (struct name_question){NAME_OF_GROUP, .gid = spec->gid}, &group);
    record_set_text(&spec->user, buf_text(&user.name));
    record_set_text(&spec->group, buf_text(&group.name));
}

static void pass_on_notice(void *context, const char *text)
{
    notice_add(controller_of(context), "%s", text);
}

static void resume_run(struct controller *controller, struct job *job)
{
    SCOPED(arena, arena);
    const struct live_node *first = node_of_job(controller, job, 0);
    /* The nodes of a job from before the backup will say whether it was launched. */
    if (first && restore_awaits_node(controller, first->status) &&
        (!job->record->configuring || job->record->start_time <= restore_record(controller)->backup_time))
        job->record->configuring = job->record->preparing = job->record->awaits_nodes = false;
    if (job->record->configuring)
        job_await_nodes(controller, job);
    else if (job->record->preparing)
        site_program_add_prolog(controller, job);
    /* Losing its last node ends the run. */
    for (size_t i = 0; job->run && i < job->record->n_node_allocs; i++) {
        const NodeAlloc *node_alloc = job->record->node_allocs[i];
        if (node_alloc->ended || node_of_job(controller, job, i))
            continue;
        job_lose_node(controller, job, i, true,
                      arena_printf(&arena, "its node %s was taken out of the config", node_alloc->node));
    }
}

static bool read_store(struct controller *controller, struct store *store, struct error *err)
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
    struct store_counters last = {0};
    uint32_t age = controller->cluster->settings.min_job_age_s;
    conf_drop_amendments(controller->cluster); /* those that were stored are read again */
    int64_t now = now_s(controller);
    bool ok = store_load(store, age ? now - age : 0, now, &visitor, &last, err);
    spec_put(controller, loading.spec);
    if (!ok)
        return false;
    if (loading.damaged || (loading.submission && loading.filled < loading.submission->count))
        return FAIL_AS(err, ERR_STORE_DAMAGED, "the database is damaged: job %u is incomplete", loading.submission->id);
    jobs_use_ids(controller, last.last_job_id);
    spec_ids_load(controller, last.last_spec_id);
    return true;
}

bool state_load(struct controller *controller, struct store *store, struct error *err)
{
    SCOPED(job_set, jobs);
    if (!read_store(controller, store, err))
        return false;
    restore_begin(controller);
    scheduler_set_up(controller);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs)
        if (job_is_over((*job)->record))
            job_count_finished(controller, *job, (*job)->record->end_time);
    VEC_EACH (job, &jobs) /* which may end or requeue the other components of one */
        if ((*job)->run)
            resume_run(controller, *job);
    hooks_publish(controller);
    triggers_note_start(controller);
    bool has_relays = network_record(controller)->port || controller->io->epoch;
    return !has_relays || network_open(controller, 0, err);
}
