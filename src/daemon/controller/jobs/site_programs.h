/* The site's programs that the controller runs, such as PrologSlurmctld, MailProg and ResumeProgram.
 *
 * Each tells the world of a change, so it starts only once that change is stored. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct site_programs *site_programs_new(void);
void site_programs_free(struct site_programs *site_programs);

/* Each of these three returns a heap record, already in the list. The first two are about no job. */
SiteProgram *site_program_add_blank(struct controller *controller, enum site_program_kind kind);
SiteProgram *site_program_add_as_slurm_user(struct controller *controller, enum site_program_kind kind);
SiteProgram *site_program_add(struct controller *controller, const struct job *job, enum site_program_kind kind,
                              const char *path);
/* For one that is about no job. It has one argument, and nothing waits for it. */
void site_program_add_plain(struct controller *controller, const char *title, const char *path, const char *argument);
void site_program_add_prolog(struct controller *controller, const struct job *job);
void site_program_add_epilog(struct controller *controller, const struct job *job);

/* Call as a commit begins, and once it is on disk. */
void site_programs_seal(struct controller *controller);
void site_programs_run_sealed(struct controller *controller);
