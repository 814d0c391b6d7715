/* scontrol_update_job: `scontrol update` of jobs and steps.
 *
 * A job's values are read as the sbatch options that they stand for, so the two commands take the same text. Most keys
 * are in lib/model/job_fields.c, with the field that they set. The table here has those that are no single field. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* One of the words sets JobId or JobName. */
int scontrol_update_job(struct scontrol *scontrol, const char *const *words, size_t count);
/* One of the words sets StepId. */
int scontrol_update_step(struct scontrol *scontrol, const char *const *words, size_t count);
/* For the reference: see scontrol_words.h. */
void scontrol_print_job_keys(void);
