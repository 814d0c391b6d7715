#include "daemon/controller/requests/step_create.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/features.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/steps/steps.h"
#include "lib/wire/channel.h"
#include "lib/wire/features.h"

/* A step's texts are stored and listed for as long as its job is. */
enum { LONGEST_NAME = 1024, LONGEST_SUBMIT_LINE = 4096 };

static bool answer(const struct call *call, const struct job *job, Step *step)
{
    Allocation allocation;
    Site site;
    StepCreated created = STEP_CREATED__INIT;
    allocation_fill(call->controller, job, &allocation, &site);
    created.allocation = &allocation;
    created.step = step;
    call_answer(call, MESSAGE(STEP_CREATED, step_created, &created));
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
    Tuning of_job = job_tuning(cluster, job->spec->record), own = of_job;
    own.freq = (char *)text_or(spec->gpu_freq, of_job.freq);
    own.power_w = spec->gpu_power_w ? spec->gpu_power_w : of_job.power_w;
    if (!streq(own.freq, of_job.freq) || own.power_w != of_job.power_w)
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

static void begin(struct controller *controller, const StepCreate *create, struct job *job, Step *step)
{
    bool named = create->interactive && !job->record->had_interactive;
    if (named)
        job->record->had_interactive = true;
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
    step_start(controller, job, step);
}

/* NULL if the constraint cannot be read. */
static const bool *find_unfit(const struct call *call, const StepCreate *create, const Job *record, struct arena *arena)
{
    const struct cluster *cluster = call->controller->cluster;
    bool *unfit = ARENA_NEW(arena, bool, record->n_node_allocs);
    SCOPED(constraint, constraint);
    if (!constraint_parse(create->whole_job ? "" : create->spec->constraint, &constraint, call->err))
        return NULL;
    for (size_t i = 0; constraint.terms && i < record->n_node_allocs; i++) {
        int node = cluster_find_node(cluster, record->node_allocs[i]->node);
        unfit[i] = true;
        for (uint32_t choice = 0; node >= 0 && choice < constraint.choices; choice++)
            if (constraint_matches(&constraint, choice, cluster->nodes.items[node].features))
                unfit[i] = false;
    }
    for (size_t i = 0; i < record->n_node_allocs; i++)
        if (record->node_allocs[i]->ended)
            unfit[i] = true;
    return unfit;
}

/* Of the steps that ask alike, none fits unless the first does, so only that one is tried when there is news. */
static void wait_in_line(const struct call *call)
{
    SCOPED(buf, key);
    struct peer *peer = call->peer;
    StepCreate asked = *call->message->step_create;
    JobSpec spec = *asked.spec;
    spec.token = 0;
    spec.name = spec.submit_line = spec.command = spec.comment = "";
    spec.input = spec.output = spec.error = spec.work_dir = spec.submit_dir = "";
    asked.spec = &spec;
    record_pack(&key, &asked);
    errand_begin_plain(peer);
    bool is_first = errand_join_line(call->controller, peer->errand, &key);
    call_park(call, is_first ? asked.job_id : errand_news(peer->errand));
}

static struct step_request describe(const struct call *call, const StepCreate *create, const struct job *job,
                                    struct arena *arena)
{
    return (struct step_request){
        .spec = create->spec,
        .whole_job = create->whole_job,
        .exact = create->exact,
        .overlap = create->overlap || create->interactive || create->external,
        .first_node = create->relative,
        .cluster = call->controller->cluster,
        .unfit = find_unfit(call, create, job->record, arena),
        .all_gpus = create->interactive || create->external,
    };
}

static bool create_or_wait(const struct call *call, struct job *job)
{
    const StepCreate *create = call->message->step_create;
    SCOPED(arena, arena);
    struct step_request request = describe(call, create, job, &arena);
    if (!request.unfit)
        return false;
    Step *step = record_new(&step__descriptor);
    enum step_verdict verdict = STEP_MUST_WAIT;
    if (job_is_ready(job))
        verdict = step_lay_out(job->record, job->spec->record, job->run->steps.items, job->run->steps.count, &request,
                               step, call->err);
    if (verdict == STEP_FITS && within_limits(call, job->record, step)) {
        begin(call->controller, create, job, step);
        return answer(call, job, step);
    }
    record_free(step);
    if (verdict != STEP_MUST_WAIT)
        return false;
    if (create->immediate && job_is_ready(job))
        return REFUSE(call->err, ERR_NODES_BUSY,
                      "other steps have the job's CPUs or GPUs; add --overlap to share them");
    wait_in_line(call);
    return true;
}

static bool is_well_formed(const StepCreate *create, struct error *err)
{
    if (!create->spec)
        return FAIL_CODE(err, ERR_INCOMPLETE_REQUEST);
    JobSpec checked = *create->spec;
    checked.name = checked.submit_line = ""; /* which are cut */
    return job_fields_check_sizes(&checked, err);
}

/* Its one node has no other to tell of the job's port, and no prolog to wait for. */
static bool is_about_to_be_ready(const struct controller *controller, const struct job *job)
{
    if (job_phase(job->record) != JOB_RUNNING || job->record->n_node_allocs != 1)
        return false;
    const struct live_node *node = node_of_job(controller, job, 0);
    return !job->record->preparing && !*controller->cluster->settings.hooks.prolog && node &&
           node_has_feature(node, FEATURE_EARLY_STEP);
}

void step_create_ahead(const struct call *call, const StepCreate *create, struct job *job)
{
    SCOPED(arena, arena);
    if (!is_about_to_be_ready(call->controller, job) || job->record->next_step || job->run->steps.count)
        return;
    if (!is_well_formed(create, call->err) || !create->spec->token)
        return;
    struct step_request request = describe(call, create, job, &arena);
    Step *step = record_new(&step__descriptor);
    if (request.unfit &&
        step_lay_out(job->record, job->spec->record, NULL, 0, &request, step, call->err) == STEP_FITS &&
        within_limits(call, job->record, step))
        begin(call->controller, create, job, step);
    else
        record_free(step);
}

bool validate_step_create(const struct call *call)
{
    return is_well_formed(call->message->step_create, call->err);
}

bool authorize_step_create(const struct call *call)
{
    const struct job *job = job_find(call->controller, call->message->step_create->job_id);
    if (!job)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_owns(call, job))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only a job's owner can start a step in it");
    return true;
}

bool handle_step_create(const struct call *call)
{
    const StepCreate *create = call->message->step_create;
    struct job *job = job_find(call->controller, create->job_id);
    if (job_phase(job->record) == JOB_PENDING)
        return FAIL_CODE(call->err, ERR_JOB_PENDING);
    if (!job_is_active(job->record))
        return FAIL_CODE(call->err, ERR_ALREADY_DONE);
    VEC_EACH (step, &job->run->steps) /* the request may be a repeat */
        if (create->spec->token && (*step)->token == create->spec->token)
            return answer(call, job, *step);
    return create_or_wait(call, job);
}
