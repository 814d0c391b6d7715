/* trace_sacct: the output of `sacct -P`, from Slurm or Berth. */
#pragma once

#include "cmd/sim/table.h"
#include "cmd/sim/trace_jobs.h"

/* By the table's header. */
bool trace_is_sacct(const struct text_table *table);
bool trace_read_sacct(struct trace *trace, struct text_table *table, struct error *err);
