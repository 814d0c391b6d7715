#include "daemon/controller/jobs/site_programs.h"

#include "lib/launch/environment.h"

struct program_list {
    SiteProgram **items; /* on the heap */
    size_t count, capacity;
};

struct site_programs {
    struct program_list held, sealed;
};

static void program_list_done(struct program_list *list)
{
    VEC_EACH (program, list)
        record_free(*program);
    VEC_FREE(list);
}

struct site_programs *site_programs_new(void)
{
    return xcalloc(1, sizeof(struct site_programs));
}

void site_programs_free(struct site_programs *site_programs)
{
    program_list_done(&site_programs->held);
    program_list_done(&site_programs->sealed);
    free(site_programs);
}

SiteProgram *site_program_add(struct controller *controller, const struct job *job, const char *title, const char *path,
                              const char *context)
{
    SCOPED(env, env);
    SiteProgram *program = record_new(&site_program__descriptor);
    record_set_text(&program->title, arena_printf(&env.arena, "%s of job %u", title, job->record->id));
    record_set_text(&program->path, path);
    environment_of_hook(&env, job->record, job->spec->record, NULL, controller->cluster->settings.name, context);
    VEC_EACH (entry, &env.entries)
        RECORD_APPEND(program, environment, xstrdup(*entry));
    program->timeout_s = controller->cluster->settings.hooks.timeout_s;
    VEC_PUSH(&controller->site_programs->held, program);
    return program;
}

void site_program_add_prolog(struct controller *controller, const struct job *job)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    SiteProgram *program =
        site_program_add(controller, job, "PrologSlurmctld", hooks->controller_prolog, "prolog_slurmctld");
    program->timeout_s = hooks->prolog_timeout_s;
    program->waiting = record_new(&attempt__descriptor);
    program->waiting->job_id = job->record->id;
    program->waiting->number = job->record->attempt;
}

void site_program_add_epilog(struct controller *controller, const struct job *job)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    if (!*hooks->controller_epilog)
        return;
    SiteProgram *program =
        site_program_add(controller, job, "EpilogSlurmctld", hooks->controller_epilog, "epilog_slurmctld");
    program->timeout_s = hooks->epilog_timeout_s;
}

void site_programs_seal(struct controller *controller)
{
    controller->site_programs->sealed = controller->site_programs->held;
    controller->site_programs->held = (struct program_list){0};
}

void site_programs_run_sealed(struct controller *controller)
{
    VEC_EACH (program, &controller->site_programs->sealed)
        controller->io->run_site_program(controller->io->context, *program);
    program_list_done(&controller->site_programs->sealed);
}
