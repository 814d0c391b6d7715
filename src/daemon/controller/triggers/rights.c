#include "daemon/controller/triggers/rights.h"

#include "daemon/controller/jobs/site_programs.h"

bool uid_runs_cluster(const struct controller *controller, uid_t uid)
{
    return uid == 0 || uid == controller->io->uid || uid == controller->io->account;
}

bool user_may_have_triggers(const struct controller *controller, uid_t uid, const char *name, struct error *err)
{
    const struct settings *site = &controller->cluster->settings;
    if (uid_runs_cluster(controller, uid) || (!controller->cluster->emulated && streq(name, site->slurm_user)))
        return true;
    if (!site->allows_user_triggers)
        return REFUSE(err, ERR_ACCESS_DENIED,
                      "only root and SlurmUser can set triggers, without SlurmctldParameters=allow_user_triggers");
    if (!streq(site->slurm_user, "root") || controller->io->account != 0)
        return REFUSE(err, ERR_ACCESS_DENIED, "the controller cannot run a program as you, since it is not root");
    return true;
}

SiteProgram *trigger_add_program(struct controller *controller, const Trigger *trigger)
{
    if (uid_runs_cluster(controller, trigger->uid))
        return site_program_add_as_slurm_user(controller, SITE_TRIGGER);
    SiteProgram *program = site_program_add_blank(controller, SITE_USER_TRIGGER);
    if (controller->io->account == 0) { /* else it is SlurmUser's, for whom the controller's own account stands */
        program->identity_case = SITE_PROGRAM__IDENTITY_UID;
        program->uid = trigger->uid;
    }
    return program;
}
