/* accounting_fields: the fields of sacct and sstat. Their rows are of struct job_row. */
#pragma once

#include "lib/format/jobs/job_rows.h"

extern const struct field_table accounting_fields;
/* Those that ALL stands for, which leaves out the fields that Slurm no longer has. */
extern const struct field_table listed_accounting_fields;

/* Slurm's word for how a job came to start, such as SchedBackfill. */
const char *job_start_flag(const Job *job, const JobSpec *spec);
/* Why it waited. As in Slurm, that is not how it ended, which its state tells. */
const char *job_recorded_reason(const Job *job);
/* These two are as sacctmgr has set them, if it has. */
uint32_t row_derived_status(const struct job_row *row);
field_writer write_system_comment;
