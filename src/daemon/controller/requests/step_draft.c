#include "daemon/controller/requests/step_draft.h"

#include "daemon/controller/core/errands.h"
#include "daemon/controller/jobs/het_members.h"
#include "daemon/controller/jobs/launch_rules.h"
#include "daemon/controller/jobs/orders.h"
#include "lib/model/features.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/model/tenancy.h"

/* A step's texts are stored and listed for as long as its job is. */
enum { LONGEST_NAME = 1024, LONGEST_SUBMIT_LINE = 4096 };

bool step_draft_check_form(const struct call *call, const StepCreate *create)
{
    if (!create->spec)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    JobSpec checked = *create->spec;
    checked.name = checked.submit_line = ""; /* which are cut */
    return job_fields_check_sizes(&checked, call->err) &&
           launch_rules_admit(call->controller->cluster, &checked, call->err);
}

bool step_draft_check_limits(const struct call *call, const struct job *job, const Step *step)
{
    const struct settings *site = &call->controller->cluster->settings;
    for (size_t i = 0; i < step->n_node_allocs; i++)
        if (step->node_allocs[i]->n_ranks > site->max_tasks_per_node)
            return FAIL_HINTED(call->err, "Task count specification invalid",
                               "a step can have %u tasks on a node (MaxTasksPerNode)", site->max_tasks_per_node);
    return het_members_next_step(job) < MIN(site->max_step_count, STEP_INTERACTIVE) ||
           FAIL_HINTED(call->err, "Step limit reached for this job", "a job can have %u steps (MaxStepCount)",
                       site->max_step_count);
}

static void set_tuning(const struct cluster *cluster, const struct job *job, const JobSpec *spec, Step *step)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (job->record->node_allocs[i]->n_gpus && !node_alloc_owns_gpus(job->record->node_allocs[i]))
            return;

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

uint32_t step_draft_next_id(const StepCreate *create, const struct job *job)
{
    bool named = create->interactive && !job->record->had_interactive;
    return named ? STEP_INTERACTIVE : het_members_next_step(job);
}

void step_draft_complete(struct controller *controller, const StepCreate *create, struct job *job, uint32_t id,
                         Step *step)
{
    bool named = id == STEP_INTERACTIVE;
    if (named)
        job->record->had_interactive = true;
    else
        job->record->next_step = id + 1;
    step->job_id = job->record->id;
    step->attempt = job->record->attempt;
    step->id = id;
    step->state = JOB_STATE__RUNNING;
    step->start_time = now_s(controller);
    step->head_port = job->record->head_port;
    step->token = create->spec->token;
    step->time_limit_min = create->whole_job ? 0 : create->spec->time_limit_min;
    set_text_cut(&step->name, named ? "interactive" : create->spec->name, LONGEST_NAME);
    set_text_cut(&step->submit_line, create->spec->submit_line, LONGEST_SUBMIT_LINE);
    step->oom_kill_step = create->spec->oom_kill_step;
    set_tuning(controller->cluster, job, create->spec, step);
    launch_rules_fill_step(controller->cluster, job->record, create->spec, step);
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

static const JobSpec *within_nodes_left(const StepCreate *create, const Job *record, struct arena *arena)
{
    if (!create->inherits_nodes || !record->n_given_back || create->spec->min_nodes <= record->n_node_allocs)
        return create->spec;
    JobSpec *spec = arena_copy(arena, create->spec, sizeof(*spec));
    spec->min_nodes = spec->max_nodes = (uint32_t)record->n_node_allocs;
    return spec;
}

struct step_request step_draft_describe(const struct call *call, const StepCreate *create, const struct job *job,
                                        struct arena *arena)
{
    return (struct step_request){
        .spec = within_nodes_left(create, job->record, arena),
        .whole_job = create->whole_job,
        .exact = create->exact,
        .overlap = create->overlap || create->interactive || create->external,
        .first_node = create->relative,
        .cluster = call->controller->cluster,
        .unfit = find_unfit(call, create, job->record, arena),
        .all_gpus = create->interactive || create->external,
    };
}

bool step_draft_check_job(const struct job *job, struct error *err)
{
    if (job_phase(job->record) == JOB_PENDING)
        return FAIL_CODE(err, ERR_JOB_PENDING);
    return job_is_active(job->record) || FAIL_CODE(err, ERR_ALREADY_DONE);
}

Step *step_draft_find_made(const StepCreate *create, const struct job *job)
{
    VEC_EACH (step, &job->run->steps)
        if (create->spec->token && (*step)->token == create->spec->token)
            return *step;
    return NULL;
}

bool step_draft_refuse_busy(struct error *err)
{
    return REFUSE(err, ERR_NODES_BUSY, "other steps have the job's CPUs or GPUs; add --overlap to share them");
}

/* Of the steps that ask alike, none fits unless the first does, so only that one is tried when there is news. */
void step_draft_wait(const struct call *call, StepCreate *const *parts, size_t count, const struct job *awaited)
{
    SCOPED(buf, key);
    struct peer *peer = call->peer;
    for (size_t i = 0; i < count; i++) {
        StepCreate asked = *parts[i];
        JobSpec spec = *asked.spec;
        spec.token = 0;
        spec.name = spec.submit_line = spec.command = spec.comment = "";
        spec.input = spec.output = spec.error = spec.work_dir = spec.submit_dir = "";
        asked.spec = &spec;
        record_pack(&key, &asked);
    }
    errand_begin_plain(peer);
    bool is_first = errand_join_line(call->controller, peer->errand, &key);
    call_park(call, is_first ? awaited->record->id : errand_news(peer->errand));
}
