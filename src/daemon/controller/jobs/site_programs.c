#include "daemon/controller/jobs/site_programs.h"

#include "lib/launch/environment.h"

// clang-format off
static const struct {
    const char *title, *context;
} kinds[SITE_PROGRAM_KINDS] = {
    [SITE_PROLOG] = {"PrologSlurmctld", "prolog_slurmctld"},
    [SITE_EPILOG] = {"EpilogSlurmctld", "epilog_slurmctld"},
    [SITE_MAIL] = {"MailProg", "mail"},
};
// clang-format on

struct due_program {
    enum site_program_kind kind;
    SiteProgram *program; /* on the heap */
};

struct program_list {
    struct due_program *items;
    size_t count, capacity;
};

struct site_programs {
    struct program_list held, sealed;
};

static void program_list_done(struct program_list *list)
{
    VEC_EACH (due, list)
        record_free(due->program);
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

SiteProgram *site_program_add_blank(struct controller *controller, enum site_program_kind kind)
{
    SiteProgram *program = record_new(&site_program__descriptor);
    VEC_PUSH(&controller->site_programs->held, (struct due_program){kind, program});
    return program;
}

SiteProgram *site_program_add_as_slurm_user(struct controller *controller, enum site_program_kind kind)
{
    SiteProgram *program = site_program_add_blank(controller, kind);
    if (!controller->cluster->emulated) {
        program->identity_case = SITE_PROGRAM__IDENTITY_SLURM_USER;
        program->slurm_user = xstrdup(controller->cluster->settings.slurm_user);
    }
    return program;
}

SiteProgram *site_program_add(struct controller *controller, const struct job *job, enum site_program_kind kind,
                              const char *path)
{
    SCOPED(env, env);
    SiteProgram *program = site_program_add_blank(controller, kind);
    record_set_text(&program->title, arena_printf(&env.arena, "%s of job %u", kinds[kind].title, job->record->id));
    record_set_text(&program->path, path);
    environment_of_hook(&env, job->record, job->spec->record, NULL, controller->cluster->settings.name,
                        kinds[kind].context);
    VEC_EACH (entry, &env.entries)
        RECORD_APPEND(program, environment, xstrdup(*entry));
    program->timeout_s = controller->cluster->settings.hooks.timeout_s;
    return program;
}

void site_program_add_plain(struct controller *controller, const char *title, const char *path, const char *argument)
{
    SiteProgram *program = record_new(&site_program__descriptor);
    record_set_text(&program->title, title);
    record_set_text(&program->path, path);
    RECORD_APPEND(program, arguments, xstrdup(argument));
    program->timeout_s = controller->cluster->settings.hooks.timeout_s;
    VEC_PUSH(&controller->site_programs->held, (struct due_program){SITE_EPILOG, program});
}

void site_program_add_prolog(struct controller *controller, const struct job *job)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    SiteProgram *program = site_program_add(controller, job, SITE_PROLOG, hooks->controller_prolog);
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
    SiteProgram *program = site_program_add(controller, job, SITE_EPILOG, hooks->controller_epilog);
    program->timeout_s = hooks->epilog_timeout_s;
}

void site_programs_seal(struct controller *controller)
{
    controller->site_programs->sealed = controller->site_programs->held;
    controller->site_programs->held = (struct program_list){0};
}

void site_programs_run_sealed(struct controller *controller)
{
    VEC_EACH (due, &controller->site_programs->sealed)
        controller->io->run_site_program(controller->io->context, due->kind, due->program);
    program_list_done(&controller->site_programs->sealed);
}
