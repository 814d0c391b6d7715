/* requests: what each of a trace's jobs would have asked for, as one of the scheduler's shapes.
 *
 * A trace gives only a job's totals. The job is spread evenly over its nodes if that fits, and otherwise the scheduler
 * shares it out. */
#pragma once

#include "cmd/sim/run.h"
#include "lib/sched/sched.h"

struct trace_requests;

/* Without accounts, the trace's accounts and QOS are ignored. */
struct trace_requests *requests_new(struct sim_run *run, struct sched *sched, struct policy *policy, bool has_accounts);
void requests_free(struct trace_requests *requests);

/* NULL, with the job noted as left out, if it could never run. The caller puts the shape back. */
struct shape *requests_shape(struct trace_requests *requests, const struct traced *job);
