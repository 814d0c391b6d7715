/* trace_csv: a CSV file with the columns submit_s, duration_s, limit_s, gpus, nodes, cpus, mem_mb, user and gpu_type,
 * in any order. */
#pragma once

#include "cmd/sim/table.h"
#include "cmd/sim/trace_jobs.h"

/* By the table's header. */
bool trace_is_csv(const struct text_table *table);
bool trace_read_csv(struct trace *trace, struct text_table *table, struct error *err);
