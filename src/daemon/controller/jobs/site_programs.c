/* The site's programs that the controller runs or asks for. */
#include "daemon/controller/internal.h"
#include "lib/launch/environment.h"

/* As in Slurm. */
enum { HEALTH_CHECK_TIMEOUT_S = 60 };

void errands_done(struct errands *errands)
{
    VEC_EACH (errand, errands)
        record_free(*errand);
    VEC_FREE(errands);
}

Errand *errand_add(struct controller *controller, const struct job *job, const char *title, const char *path,
                   const char *context)
{
    SCOPED(env, env);
    Errand *errand = record_new(&errand__descriptor);
    record_set_text(&errand->title, arena_printf(&env.arena, "%s of job %u", title, job->record->id));
    record_set_text(&errand->path, path);
    environment_of_hook(&env, job->record, job->spec->record, NULL, controller->cluster->settings.name, context);
    VEC_EACH (entry, &env.entries)
        RECORD_APPEND(errand, environment, xstrdup(*entry));
    errand->timeout_s = controller->cluster->settings.hooks.timeout_s;
    VEC_PUSH(&controller->errands, errand);
    return errand;
}

void errand_prolog(struct controller *controller, const struct job *job)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    Errand *errand = errand_add(controller, job, "PrologSlurmctld", hooks->controller_prolog, "prolog_slurmctld");
    errand->timeout_s = hooks->prolog_timeout_s;
    errand->waiting = record_new(&attempt__descriptor);
    errand->waiting->job_id = job->record->id;
    errand->waiting->number = job->record->attempt;
}

void errand_epilog(struct controller *controller, const struct job *job)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    if (*hooks->controller_epilog)
        errand_add(controller, job, "EpilogSlurmctld", hooks->controller_epilog, "epilog_slurmctld")->timeout_s =
            hooks->epilog_timeout_s;
}

/* A job that is put back a second time is held, or it would go round without end. */
static void turn_back(struct controller *controller, struct job *job, const char *failure)
{
    Job *record = job->record;
    record_set_text(&record->failure, failure);
    record->prolog_failed = true;
    record->requeue_next = job_may_be_requeued(controller, job);
    if (record->attempt)
        job_hold_for_site(record);
    job_stop(controller, job, record->requeue_next ? JOB_STATE__REQUEUED : JOB_STATE__CANCELLED,
             REASON__JobLaunchFailure);
}

void controller_errand_done(struct controller *controller, const Attempt *waiting, const char *failure)
{
    struct job *job = job_find(controller, waiting->job_id);
    if (!job || !job->run || job->record->attempt != waiting->number || !job->record->preparing)
        return;
    if (failure && job_is_active(job->record))
        turn_back(controller, job, failure);
    job->record->preparing = false;
    job_touch(controller, job);
    if (job_is_active(job->record)) {
        job_launch(controller, job);
        return;
    }
    /* The last share's end may replace the record. */
    for (size_t left = job->record->n_node_allocs; left-- && job->run;)
        if (!job->record->node_allocs[left]->ended)
            job_end_share(controller, job, left, &(Report)REPORT__INIT);
}

static bool is_to_be_checked(const struct controller *controller, size_t index)
{
    uint32_t states = controller->cluster->settings.hooks.health_states;
    if (!states || (states & HEALTH_CHECK_ANY))
        return true;
    if (controller->nodes[index]->jobs.count) {
        bool is_full = !sched_free_on(controller->sched, (uint32_t)index)->cpu_count;
        return states & (is_full ? HEALTH_CHECK_ALLOC : HEALTH_CHECK_MIXED);
    }
    if (states & HEALTH_CHECK_IDLE)
        return true;
    return (states & HEALTH_CHECK_NONDRAINED_IDLE) && !node_status_now(controller, index).drain;
}

void errand_check_health(struct controller *controller, size_t index, bool starting)
{
    SCOPED(arena, arena);
    const struct settings *site = &controller->cluster->settings;
    const struct node_state *node = controller->nodes[index];
    if (!*site->hooks.health_check || !node->agent || (!starting && !is_to_be_checked(controller, index)))
        return;
    char *environment[] = {arena_printf(&arena, "SLURMD_NODENAME=%s", node->status->name),
                           arena_printf(&arena, "SLURM_CLUSTER_NAME=%s", site->name)};
    Errand errand = ERRAND__INIT;
    errand.title = "HealthCheckProgram";
    errand.path = (char *)site->hooks.health_check;
    errand.environment = environment;
    errand.n_environment = COUNT(environment);
    errand.timeout_s = MIN(HEALTH_CHECK_TIMEOUT_S, site->hooks.timeout_s);
    peer_send(controller, node->agent, MESSAGE(ERRAND, errand, &errand));
}

uint32_t lua_timeout_s(const struct settings *site)
{
    return MAX(1, site->message_timeout_s / 2);
}

ClientHooks hooks_for_commands(const struct controller *controller)
{
    const struct settings *site = &controller->cluster->settings;
    ClientHooks hooks = CLIENT_HOOKS__INIT;
    hooks.cli_filter = (char *)site->hooks.cli_filter;
    hooks.srun_prolog = (char *)site->hooks.srun_prolog;
    hooks.srun_epilog = (char *)site->hooks.srun_epilog;
    hooks.filter_timeout_s = lua_timeout_s(site);
    hooks.program_timeout_s = site->hooks.timeout_s;
    hooks.cluster = (char *)site->name;
    return hooks;
}

void hooks_publish(struct controller *controller)
{
    const struct controller_io *io = controller->io;
    ClientHooks hooks = hooks_for_commands(controller);
    buf_done(&controller->cli_filter);
    if (*hooks.cli_filter)
        io->read_text(io->context, hooks.cli_filter, &controller->cli_filter);
    io->publish_hooks(io->context, &hooks);
}
