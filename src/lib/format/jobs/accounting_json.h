/* accounting_json: jobs and steps for `sacct --json`. The caller frees each result. */
#pragma once

#include "lib/format/jobs/job_rows.h"
#include "lib/format/json.h"

/* With an empty list of steps. */
json_t *recorded_job_json(const struct job_row *row);
json_t *recorded_step_json(const struct job_row *row);
