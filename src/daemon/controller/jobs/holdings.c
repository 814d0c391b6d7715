#include "daemon/controller/jobs/holdings.h"

#include <assert.h>

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"
#include "lib/model/job_state.h"
#include "lib/policy/admission.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

void holdings_let_go(struct controller *controller, struct job *job)
{
    assert(job_is_active(job->record));
    job_end_charge(controller, job, now_exact_s(controller));
    sched_release(controller->sched, &job->sched);
}

void holdings_take_back(struct controller *controller, struct job *job)
{
    SCOPED(tres_list, held);
    job_adopt_alloc(controller, job);
    alloc_list_tres(job->sched.alloc, controller->cluster, &held);
    job->record->billing = tres_get(&held, "billing");
    job->record->qos_id = job_assoc_policy(controller, job)->qos->id;
    if (job_phase(job->record) == JOB_RUNNING)
        job_begin_charge(controller, job, now_exact_s(controller));
    job_count_submitted(controller, job, true);
    job_touch(controller, job);
    deadline_bring_forward(controller, DUE_BUDGETS, 0);
}

static uint64_t licenses_held(const struct alloc *alloc, uint64_t index)
{
    for (size_t i = 0; i < MAX_LICENSE_KINDS && alloc->licenses[i].count; i++)
        if (alloc->licenses[i].index == index)
            return alloc->licenses[i].count;
    return 0;
}

static bool licenses_are_free(const struct controller *controller, const struct job *job, const char *list,
                              struct error *err)
{
    struct request request = {0};
    if (!request_add_licenses(controller->cluster, list, &request, err))
        return false;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && request.licenses[i].count; i++) {
        const struct license_want *want = &request.licenses[i];
        const struct license *license = &controller->cluster->licenses.items[want->index];
        uint64_t own = licenses_held(job->sched.alloc, want->index);
        uint64_t others = sched_licenses_used(controller->sched, want->index) - own;
        if (want->count > own && others + want->count > license->count)
            return FAIL_HINTED(err, "Licenses currently unavailable", "other jobs have too many of %s", license->name);
    }
    return true;
}

bool holdings_can_follow(const struct controller *controller, const struct job *job, const JobSpec *spec,
                         struct error *err)
{
    const JobSpec *own = job->spec->record;
    const struct partition *partition = cluster_find_partition(controller->cluster, job->record->partition);
    if (!streq(spec->licenses, own->licenses) && !licenses_are_free(controller, job, spec->licenses, err))
        return false;
    if (streq(spec->qos, own->qos))
        return true;
    if (!partition)
        return FAIL_CODE(err, ERR_INVALID_PARTITION);
    return policy_admits(controller->policy, spec, partition, err) == REASON__None;
}

/* A node whose agent is away has the run killed when it enrols. */
static void leave(struct controller *controller, struct job *job, size_t node_index)
{
    struct live_node *node = node_of_job(controller, job, node_index);
    Attempt attempt = attempt_of(job->record->id, job->record->attempt);
    if (job->record->node_allocs[node_index]->ended)
        return;
    log_line("job %u gives back %s", job->record->id, job->record->node_allocs[node_index]->node);
    if (node && node->agent)
        node_kill_stale(controller, node, &attempt);
    run_leave_node(controller, job, node_index);
    steps_cancel_on_node(controller, job, node_index);
}

void holdings_record_given_back(Job *record, const bool *kept, int64_t time)
{
    size_t count = 0;
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        if (kept[i]) {
            record->node_allocs[count++] = record->node_allocs[i];
            continue;
        }
        GivenBack *given_back = record_new(&given_back__descriptor);
        given_back->node_alloc = record->node_allocs[i];
        given_back->time = time;
        RECORD_APPEND(record, given_back, given_back);
    }
    record->n_node_allocs = count;
}

/* Sets the new index of each node, or NODE_GIVEN_BACK. */
static void close_ranks(struct controller *controller, struct job *job, const bool *kept, uint32_t *new_indexes)
{
    uint32_t count = 0;
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        new_indexes[i] = kept[i] ? count : NODE_GIVEN_BACK;
        if (kept[i])
            job->run->nodes[count++] = job->run->nodes[i];
    }
    holdings_record_given_back(job->record, kept, now_s(controller));
}

void holdings_give_back_nodes(struct controller *controller, struct job *job, const bool *kept)
{
    SCOPED(arena, arena);
    Job *record = job->record;
    size_t given_before = record->n_given_back;
    double billing = record->billing;
    uint32_t *new_indexes = ARENA_NEW(&arena, uint32_t, record->n_node_allocs);
    assert(kept[0]);
    for (size_t i = 1; i < record->n_node_allocs; i++)
        if (!kept[i])
            leave(controller, job, i);
    holdings_let_go(controller, job);
    close_ranks(controller, job, kept, new_indexes);
    holdings_take_back(controller, job);
    for (size_t i = given_before; i < record->n_given_back; i++)
        record->given_back[i]->billing =
            MAX(0, billing - record->billing) / (double)(record->n_given_back - given_before);
    steps_renumber_nodes(controller, job, new_indexes);
    job_note_readiness(controller, job);
    parked_note_news(controller, record->id);
}
