/* cpu_freq_fields: a job's or a step's --cpu-freq, as scontrol and sacct show it. */
#pragma once

#include "lib/format/jobs/job_values.h"

/* scontrol has one line, which begins with CPU_min_freq, CPU_max_freq or Governor. This writes the rest of it for the
 * field of that title, and nothing for the other two. */
WRITER(write_cpu_freq_line);

WRITER(write_cpu_freq_least);
WRITER(write_cpu_freq_most);
WRITER(write_cpu_governor);
