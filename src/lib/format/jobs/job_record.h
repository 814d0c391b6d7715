/* job_record: a job or a step as `scontrol show` prints it, in Slurm's keys and order. */
#pragma once

#include "lib/format/jobs/job_rows.h"

void format_job_record(struct buf *out, const struct job_row *row, bool details, bool one_line);
void format_step_record(struct buf *out, const struct job_row *row, bool one_line);
