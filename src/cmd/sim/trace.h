/* trace: reads a file of jobs, whose format is told by its header. */
#pragma once

#include "cmd/sim/trace_jobs.h"

bool trace_read(struct trace *trace, const char *path, struct error *err);
