/* The steps of a running job. */
#include "lib/steps/steps.h"
#include "daemon/controller/internal.h"
#include "lib/model/features.h"

/* A step's texts are stored and listed for as long as its job is. */
enum { LONGEST_NAME = 1024, LONGEST_SUBMIT_LINE = 4096, LONGEST_GPU_FREQ = 256 };

static Step *find_step(const struct job *job, uint32_t id)
{
    VEC_EACH (step, &job->run->steps)
        if ((*step)->id == id)
            return *step;
    return NULL;
}

static void send_step(struct controller *controller, const struct job *job, Step *step, size_t only_share)
{
    for (size_t i = 0; i < step->n_node_allocs; i++)
        if (!step->node_allocs[i]->ended && (only_share == SIZE_MAX || only_share == step->node_allocs[i]->node_index))
            order_send(controller, job, step->node_allocs[i]->node_index, ORDER(STEP, step, step));
}

void steps_send(struct controller *controller, const struct job *job, size_t node_index)
{
    VEC_EACH (step, &job->run->steps)
        send_step(controller, job, *step, node_index);
}

static bool answer(const struct call *call, const struct job *job, Step *step)
{
    Allocation allocation;
    Site site;
    StepCreated created = STEP_CREATED__INIT;
    allocation_fill(call->controller, job, &allocation, &site);
    created.allocation = &allocation;
    created.step = step;
    peer_send(call->controller, call->peer, MESSAGE(STEP_CREATED, step_created, &created));
    return true;
}

static bool within_limits(const struct call *call, const Job *record, const Step *step)
{
    const struct settings *site = &call->controller->cluster->settings;
    for (size_t i = 0; i < step->n_node_allocs; i++)
        if (step->node_allocs[i]->n_ranks > site->max_tasks_per_node)
            return FAIL_HINTED(call->err, "Task count specification invalid",
                               "a step can have %u tasks on a node (MaxTasksPerNode)", site->max_tasks_per_node);
    return record->next_step < MIN(site->max_step_count, STEP_INTERACTIVE) ||
           FAIL_HINTED(call->err, "Step limit reached for this job", "a job can have %u steps (MaxStepCount)",
                       site->max_step_count);
}

static void set_tuning(const struct cluster *cluster, const struct job *job, const JobSpec *spec, Step *step)
{
    Tuning usual = job_tuning(cluster, job->spec->record), own = usual;
    own.freq = (char *)text_or(spec->gpu_freq, usual.freq);
    own.power_w = spec->gpu_power_w ? spec->gpu_power_w : usual.power_w;
    if (!streq(own.freq, usual.freq) || own.power_w != usual.power_w)
        step->tuning = record_clone(&own);
}

/* For a text that only describes the step, which runs as well without its end. */
static void set_text_cut(char **field, const char *text, size_t longest)
{
    SCOPED(arena, arena);
    size_t size = 0;
    while (text[size]) {
        size_t character = MAX(utf8_character_size(text + size), 1);
        if (size + character > longest)
            break;
        size += character;
    }
    record_set_text(field, arena_copy(&arena, text, size));
}

static void begin(const struct call *call, struct job *job, Step *step)
{
    struct controller *controller = call->controller;
    const StepCreate *create = call->message->step_create;
    bool named = create->interactive && !job->record->had_interactive;
    job->record->had_interactive |= named;
    step->job_id = job->record->id;
    step->attempt = job->record->attempt;
    step->id = named ? STEP_INTERACTIVE : job->record->next_step++;
    step->state = JOB_STATE__RUNNING;
    step->start_time = now_s(controller);
    step->head_port = job->record->head_port;
    step->token = create->spec->token;
    step->time_limit_min = create->whole_job ? 0 : create->spec->time_limit_min;
    set_text_cut(&step->name, named ? "interactive" : create->spec->name, LONGEST_NAME);
    set_text_cut(&step->submit_line, create->spec->submit_line, LONGEST_SUBMIT_LINE);
    step->oom_kill_step = create->spec->oom_kill_step;
    set_tuning(controller->cluster, job, create->spec, step);
    VEC_PUSH(&job->run->steps, step);
    batch_put_step(&controller->batch, step);
    job_touch(controller, job);
    send_step(controller, job, step, SIZE_MAX);
}

/* NULL if the constraint cannot be read. */
static const bool *find_unfit(const struct call *call, const Job *record, struct arena *arena)
{
    const StepCreate *create = call->message->step_create;
    const struct cluster *cluster = call->controller->cluster;
    bool *unfit = ARENA_NEW(arena, bool, record->n_node_allocs);
    SCOPED(constraint, constraint);
    if (!constraint_parse(create->whole_job ? "" : create->spec->constraint, &constraint, call->err))
        return NULL;
    for (size_t i = 0; constraint.terms && i < record->n_node_allocs; i++) {
        int node = cluster_find_node(cluster, record->node_allocs[i]->node);
        unfit[i] = true;
        for (uint32_t choice = 0; node >= 0 && choice < constraint.choices; choice++)
            unfit[i] &= !constraint_matches(&constraint, choice, cluster->nodes.items[node].features);
    }
    for (size_t i = 0; i < record->n_node_allocs; i++)
        unfit[i] |= record->node_allocs[i]->ended;
    return unfit;
}

static bool create_or_wait(const struct call *call, struct job *job)
{
    const StepCreate *create = call->message->step_create;
    SCOPED(arena, arena);
    struct step_request request = {
        .spec = create->spec,
        .whole_job = create->whole_job,
        .exact = create->exact,
        .overlap = create->overlap || create->interactive || create->external,
        .first_share = create->relative,
        .cluster = call->controller->cluster,
        .unfit = find_unfit(call, job->record, &arena),
        .all_gpus = create->interactive || create->external,
    };
    if (!request.unfit)
        return false;
    Step *step = record_new(&step__descriptor);
    enum step_verdict verdict = job_is_ready(job) ? step_lay_out(job->record, job->spec->record, job->run->steps.items,
                                                                 job->run->steps.count, &request, step, call->err)
                                                  : STEP_MUST_WAIT;
    if (verdict == STEP_FITS && within_limits(call, job->record, step)) {
        begin(call, job, step);
        return answer(call, job, step);
    }
    record_free(step);
    if (verdict != STEP_MUST_WAIT)
        return false;
    if (create->immediate && job_is_ready(job))
        return REFUSE(call->err, ERR_NODES_BUSY,
                      "other steps have the job's CPUs or GPUs; add --overlap to share them");
    peer_park(call->controller, call->peer, call->message, job->record->id);
    return true;
}

bool handle_step_create(const struct call *call)
{
    const StepCreate *create = call->message->step_create;
    struct job *job = job_find(call->controller, create->job_id);
    if (!job || !create->spec)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!peer_owns(call->peer, job))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only a job's owner can start a step in it");
    if (!job_is_active(job->record))
        return FAIL_CODE(call->err, job->record->state == JOB_STATE__PENDING ? ERR_JOB_PENDING : ERR_ALREADY_DONE);
    if (strlen(create->spec->gpu_freq) > LONGEST_GPU_FREQ)
        return REFUSE(call->err, ERR_TOO_LONG, "--gpu-freq can have %d bytes", LONGEST_GPU_FREQ);
    VEC_EACH (step, &job->run->steps)
        if (create->spec->token && (*step)->token == create->spec->token)
            return answer(call, job, *step);
    return create_or_wait(call, job);
}

static void finish(struct controller *controller, struct job *job, Step *step, int64_t time)
{
    step->end_time = MAX(step->start_time, time);
    if (step->state == JOB_STATE__RUNNING)
        step->state = step->status ? JOB_STATE__FAILED : JOB_STATE__COMPLETED;
    batch_put_step(&controller->batch, step);
    job->record->derived_status = status_worse(job->record->derived_status, step->status);
    job_touch(controller, job);
    peers_note_news(controller, job->record->id);
    VEC_DROP(&job->run->steps, step);
    record_free(step);
}

void step_report_end(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    Step *step = find_step(job, report->step);
    bool all_ended = true, is_news = false;
    for (size_t i = 0; step && i < step->n_node_allocs; i++) {
        is_news |= step->node_allocs[i]->node_index == node_index && !step->node_allocs[i]->ended;
        step->node_allocs[i]->ended |= step->node_allocs[i]->node_index == node_index;
        all_ended &= step->node_allocs[i]->ended;
    }
    job->run->ran_out_of_memory |= report->state == JOB_STATE__OUT_OF_MEMORY;
    if (!is_news)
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
    if (all_ended)
        finish(controller, job, step, report->time);
    else
        batch_put_step(&controller->batch, step);
}

void steps_lose_share(struct controller *controller, struct job *job, size_t node_index)
{
    Report lost = REPORT__INIT;
    lost.status = W_EXITCODE(1, 0);
    lost.time = now_s(controller);
    /* From the last, since one that ends is taken out. */
    for (size_t i = job->run->steps.count; i--;) {
        lost.step = job->run->steps.items[i]->id;
        step_report_end(controller, job, node_index, &lost);
    }
}

void steps_end_all(struct controller *controller, struct job *job)
{
    while (job->run->steps.count) {
        job->run->steps.items[0]->state = JOB_STATE__CANCELLED;
        finish(controller, job, job->run->steps.items[0], job->record->end_time);
    }
}
