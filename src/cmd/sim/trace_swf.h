/* trace_swf: the Standard Workload Format of the Parallel Workloads Archive: 18 numbers a line, with -1 for unknown. */
#pragma once

#include "cmd/sim/table.h"
#include "cmd/sim/trace_jobs.h"

/* By the row that the table is at, since the format has no header. */
bool trace_is_swf(const struct text_table *table);
void trace_read_swf(struct trace *trace, struct text_table *table);
