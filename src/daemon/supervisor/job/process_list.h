/* The job's processes on this node, by step, for `scontrol listpids`, `liststeps`, `listjobs` and `pidinfo`. */
#pragma once

#include "daemon/supervisor/steps/steps.h"

/* The job's id is left out once it has no processes to come. `end_time` is 0 if it has no time limit. */
void process_list_send(const struct services *services, const struct steps *steps, int64_t end_time,
                       struct channel *caller);
