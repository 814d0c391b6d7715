/* job_usage: the writers of the fields for what a job or a step was measured to use. What was not measured is left
 * blank, and never shown as 0. */
#pragma once

#include "lib/format/jobs/job_rows.h"

field_writer write_peak_memory, write_mean_memory, write_mean_cpu, write_energy, write_raw_energy;
/* Their field's offset is that of a count in Usage. */
field_writer write_most_counted, write_mean_counted;
/* Where a peak was is known only if the step had one node, or one task. */
field_writer write_only_node, write_only_task, write_least_cpu;
/* Its field's offset is one of these. */
field_writer write_tres_usage, write_tres_output;
enum { USAGE_TOTAL, USAGE_MEAN, USAGE_MAX, USAGE_MIN };
/* Where those peaks were, as far as that is known. Their field's offset is one of these. */
field_writer write_tres_place, write_output_place;
enum { PLACE_NODE, PLACE_TASK };

/* Never NULL. */
const Usage *row_usage(const struct job_row *row);
