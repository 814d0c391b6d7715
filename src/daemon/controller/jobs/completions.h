/* The line that jobcomp/filetxt has for each run of a job. It is written once the end of the run is stored. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct completions *completions_new(void);
void completions_free(struct completions *completions);

/* Call when a job has ended, or is about to be requeued. */
void completion_note(struct controller *controller, const struct job *job);

/* Call as a commit begins, and once it is on disk. */
void completions_seal(struct controller *controller);
void completions_write_sealed(struct controller *controller);
