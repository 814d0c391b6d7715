#include "daemon/controller/check.h"

#include <assert.h>

#include "daemon/controller/jobs/channels.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/qos_choices.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/model/job_state.h"
#include "lib/policy/admission.h"
#include "lib/sched/sched.h"

enum { MOST_SHAPES_CHECKED = 4 };

static size_t times_listed(const struct job_set *jobs, const struct job *job)
{
    size_t count = 0;
    VEC_EACH (listed, jobs)
        count += *listed == job;
    return count;
}

static void check_run(const struct controller *controller, const struct job *job)
{
    const Job *record = job->record;
    assert(job->admitted && !sched_is_queued(&job->sched));
    assert((job->run->charged != NULL) == (job_phase(record) == JOB_RUNNING));
    assert(!run_has_left_all_nodes(job));
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        const struct live_node *node = node_of_job(controller, job, i);
        if (record->node_allocs[i]->ended)
            assert(!node || !times_listed(&node->jobs, job));
        else
            assert(node && times_listed(&node->jobs, job) == 1);
    }
    VEC_EACH (step, &job->run->steps)
        assert((*step)->job_id == record->id && (*step)->attempt == record->attempt && !(*step)->end_time);
}

static const struct shape *shape_under(const struct spec *spec, const struct verdict *verdict)
{
    VEC_EACH (shape, &spec->shapes)
        if (shape_partition(*shape) == verdict->partition &&
            (!*spec->record->qos_choices || strcaseeq(shape_assoc_policy(*shape)->qos->name, verdict->qos)))
            return *shape;
    return NULL;
}

/* No change in place may have missed it. */
static void check_shapes(const struct controller *controller, const struct spec *spec)
{
    struct error unused;
    if (!spec->cohort || spec->cohort->is_stale)
        return;
    VEC_EACH (verdict, &spec->cohort->verdicts) {
        const struct partition *partition = verdict->partition;
        JobSpec choice = spec_under_qos(spec->record, verdict->qos);
        assert(policy_admits(controller->policy, &choice, partition, &unused) == verdict->shut_out);
        assert(verdict->shut_out != REASON__None ||
               sched_would_make_shape(controller->sched, partition, &choice, shape_under(spec, verdict)));
    }
}

static void check_job(const struct controller *controller, const struct job *job)
{
    enum job_phase phase = job_phase(job->record);
    assert(job_find(controller, job->record->id) == job && job->spec->id);
    assert((job->run != NULL) == (phase != JOB_PENDING && phase != JOB_FINISHED));
    assert((job->sched.alloc != NULL) == (job->run != NULL));
    assert(!job->client || job->client->client_of == job->record->id);
    assert(job->in_review || !namesakes_are_indexed(controller) ||
           (job->among_namesakes.place != 0) == (phase != JOB_FINISHED));
    if (job->run)
        check_run(controller, job);
    if (phase == JOB_PENDING && !job->in_review) {
        assert(job->record->het_id || sched_is_queued(&job->sched) == job->admitted);
        assert(!job->admitted || job->record->hold == REASON__None);
    }
    if (phase == JOB_FINISHED)
        assert(!job->admitted && !sched_is_queued(&job->sched) && !job->counted_in.count && !job->timer.place);
}

/* Only a restore from a backup can leave a heterogeneous job in pieces. */
static void check_het(const struct job *leader)
{
    size_t waiting = 0, admitted = 0, active = 0, ended = 0;
    EACH_OF_HET (component, leader) {
        const Job *record = component->record;
        if (record->adopted || component->in_review)
            return;
        waiting += job_phase(record) == JOB_PENDING || job_phase(record) == JOB_REQUEUEING;
        admitted += job_phase(record) == JOB_PENDING && component->admitted;
        active += job_is_active(record) && !record->preempt_end;
        ended += job_has_ended(record);
    }
    assert(!waiting || (!active && !ended));
    assert(!job_has_ended(leader->record) || ended == leader->record->het_size);
    bool is_whole = admitted == leader->record->het_size && leader->record->reason == REASON__None;
    assert(sched_is_queued(&leader->sched) == is_whole);
}

static void check_submission(const struct controller *controller, const struct submission *submission)
{
    uint32_t unfinished = 0, completed = 0, admitted = 0;
    for (const struct job *job = submission->jobs; job < submission->jobs + submission->count; job++) {
        check_job(controller, job);
        unfinished += !job_is_over(job->record);
        completed += job_is_over(job->record) && job->record->state == JOB_STATE__COMPLETED;
        admitted += job->admitted;
    }
    assert(unfinished == submission->unfinished && completed == submission->completed);
    assert(admitted == submission->admitted);
    if (submission->jobs->record->het_id)
        check_het(submission->jobs);
    assert(!unfinished || !submission->expiry.place);
}

static void check_node(const struct controller *controller, const struct live_node *node)
{
    assert(node_find(controller, node->status->name) == node);
    assert((node->agent != NULL) == (node->link == NODE_CONNECTED || node->link == NODE_LEAVING));
    assert(!node->agent || node->agent->node == node);
    assert(sched_is_usable(controller->sched, node->index) == node_is_usable(controller, node));
    assert(node->gpus_out == node_gpus_out(controller, node));
    VEC_EACH (job, &node->jobs)
        assert((*job)->run && !(*job)->record->node_allocs[node_index_in(node, *job)]->ended);
}

/* A controller that goes on from a backup cannot know the channel of a job that it has yet to hear of. */
static void check_channels(const struct job_set *jobs)
{
    SCOPED(numbers, all);
    SCOPED(numbers, own);
    VEC_EACH (job, jobs) {
        if (!(*job)->run || (*job)->record->adopted)
            continue;
        channels_list((*job)->record, &own);
        VEC_EACH (channel, &own)
            VEC_PUSH(&all, *channel);
    }
    size_t held = all.count;
    numbers_sort_unique(&all);
    assert(all.count == held);
}

void check_rules(const struct controller *controller)
{
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    assert(jobs.count == jobs_in_memory(controller));
    size_t unfinished = 0, with_runs = 0, allocs;
    VEC_EACH (job, &jobs) {
        if (*job == (*job)->submission->jobs)
            check_submission(controller, (*job)->submission);
        unfinished += !job_is_over((*job)->record);
        with_runs += (*job)->run != NULL;
    }
    /* That is slow, so of many jobs each check takes others. */
    size_t stride = 1 + jobs.count / MOST_SHAPES_CHECKED;
    for (size_t i = (size_t)now_ms(controller) % stride; i < jobs.count; i += stride)
        if (job_phase(jobs.items[i]->record) == JOB_PENDING)
            check_shapes(controller, jobs.items[i]->spec);
    sched_allocs(controller->sched, &allocs);
    assert(unfinished == jobs_unfinished(controller) && with_runs == allocs);
    for (size_t i = 0; i < nodes_count(controller); i++)
        check_node(controller, node_at(controller, i));
    check_channels(&jobs);
    sched_check(controller->sched);
}
