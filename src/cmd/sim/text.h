/* text: the report on a terminal, and each job's result as CSV. */
#pragma once

#include "cmd/sim/report.h"

void format_report_text(struct buf *out, const struct report *report);
void format_jobs_csv(struct buf *out, const struct sim_run *run);
