#include "daemon/controller/jobs/steps.h"

#include <assert.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/launch/resized.h"
#include "lib/steps/components.h"
#include "lib/wire/channel.h"

/* A step's node_index for "on all its nodes". */
#define ALL_NODES SIZE_MAX

Step *step_find(const struct job *job, uint32_t id)
{
    VEC_EACH (step, &job->run->steps)
        if ((*step)->id == id)
            return *step;
    return NULL;
}

static void send_step(struct controller *controller, const struct job *job, Step *step, size_t only_node)
{
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        SCOPED(arena, arena);
        const StepAlloc *part = step->node_allocs[i];
        if (!part->ended && (only_node == ALL_NODES || only_node == part->node_index))
            order_send(controller, job, part->node_index, ORDER(STEP, step, (Step *)step_seen_from(&arena, step, i)));
    }
}

void step_add(struct controller *controller, struct job *job, Step *step)
{
    assert(step->job_id == job->record->id && step->attempt == job->record->attempt);
    VEC_PUSH(&job->run->steps, step);
    batch_put_step(commit_batch(controller), step);
}

/* Its supervisors know the job as it was launched. */
static void add_job_variables(const struct controller *controller, const struct job *job, Step *step)
{
    SCOPED(env, env);
    environment_of_resized_job(&env, job->record, job->spec->record, controller->cluster->settings.name);
    VEC_EACH (entry, &env.entries)
        RECORD_APPEND(step, job_variables, xstrdup(*entry));
}

void step_start(struct controller *controller, struct job *job, Step *step)
{
    if (job->record->n_given_back)
        add_job_variables(controller, job, step);
    step_add(controller, job, step);
    job_touch(controller, job);
    send_step(controller, job, step, ALL_NODES);
}

void steps_send(struct controller *controller, const struct job *job, size_t node_index)
{
    VEC_EACH (step, &job->run->steps)
        send_step(controller, job, *step, node_index);
}

static void finish(struct controller *controller, struct job *job, Step *step, int64_t time)
{
    step->end_time = MAX(step->start_time, time);
    if (step->state == JOB_STATE__RUNNING)
        step->state = step->status ? JOB_STATE__FAILED : JOB_STATE__COMPLETED;
    batch_put_step(commit_batch(controller), step);
    job->record->derived_status = status_worse(job->record->derived_status, step->status);
    job_touch(controller, job);
    parked_note_news(controller, job->record->id);
    VEC_DROP(&job->run->steps, step);
    record_free(step);
}

/* False if the step is not on that node, or has ended there already. */
static bool leave_node(Step *step, size_t node_index)
{
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        StepAlloc *part = step->node_allocs[i];
        if (part->node_index == node_index && !part->ended) {
            part->ended = true;
            return true;
        }
    }
    return false;
}

static bool has_left_all_nodes(const Step *step)
{
    for (size_t i = 0; i < step->n_node_allocs; i++)
        if (!step->node_allocs[i]->ended)
            return false;
    return true;
}

void step_report_end(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    Step *step = step_find(job, report->step);
    if (report->state == JOB_STATE__OUT_OF_MEMORY)
        job->run->ran_out_of_memory = true;
    if (!step || !leave_node(step, node_index))
        return;
    step->status = status_worse(step->status, report->status);
    if ((report->state == JOB_STATE__CANCELLED && step->state != JOB_STATE__OUT_OF_MEMORY) ||
        report->state == JOB_STATE__TIMEOUT || report->state == JOB_STATE__OUT_OF_MEMORY)
        step->state = report->state;
    if (report->first_failure &&
        (!step->first_failure || report->first_failure->time_ms < step->first_failure->time_ms)) {
        record_free(step->first_failure);
        step->first_failure = record_clone(report->first_failure);
    }
    if (!step->stop_cause)
        step->stop_cause = report->stop_cause;
    if (!step->usage)
        step->usage = record_new(&usage__descriptor);
    if (report->usage)
        usage_add(step->usage, report->usage);
    if (has_left_all_nodes(step))
        finish(controller, job, step, report->time);
    else
        batch_put_step(commit_batch(controller), step);
}

static void end_all_on(struct controller *controller, struct job *job, size_t node_index, JobState state, int status)
{
    Report report = REPORT__INIT;
    report.state = state;
    report.status = (uint32_t)status;
    report.time = now_s(controller);
    /* From the last, since one that ends is taken out. */
    for (size_t i = job->run->steps.count; i--;) {
        report.step = job->run->steps.items[i]->id;
        step_report_end(controller, job, node_index, &report);
    }
}

void steps_lose_node(struct controller *controller, struct job *job, size_t node_index)
{
    end_all_on(controller, job, node_index, JOB_STATE__FAILED, W_EXITCODE(1, 0));
}

void steps_cancel_on_node(struct controller *controller, struct job *job, size_t node_index)
{
    end_all_on(controller, job, node_index, JOB_STATE__CANCELLED, W_EXITCODE(0, SIGTERM));
}

void steps_renumber_nodes(struct controller *controller, struct job *job, const uint32_t *new_indexes)
{
    VEC_EACH (step, &job->run->steps) {
        for (size_t i = 0; i < (*step)->n_node_allocs; i++) {
            StepAlloc *part = (*step)->node_allocs[i];
            if (part->node_index != NODE_GIVEN_BACK)
                part->node_index = new_indexes[part->node_index];
        }
        batch_put_step(commit_batch(controller), *step);
    }
}

void step_set_time_limit(struct controller *controller, const struct job *job, Step *step, uint32_t minutes)
{
    step_change_time_limit(step, minutes);
    batch_put_step(commit_batch(controller), step);
    send_step(controller, job, step, ALL_NODES);
}

void steps_end_all(struct controller *controller, struct job *job)
{
    while (job->run->steps.count) {
        job->run->steps.items[0]->state = JOB_STATE__CANCELLED;
        finish(controller, job, job->run->steps.items[0], job->record->end_time);
    }
}
