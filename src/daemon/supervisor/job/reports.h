/* What the controller is told of the job as a whole. Each report goes into the journal. job.c decides when. */
#pragma once

#include "daemon/supervisor/steps/services.h"

/* How the job went. The texts are "" where there is nothing to say. */
struct job_result {
    JobState outcome;   /* PENDING until it begins to stop */
    int64_t stopped_ms; /* when that was, by the run's clock */
    uint32_t status;
    const char *failure;
    const char *node_fault; /* why the node, and not the job, kept it from starting */
    const char *prolog_failure, *epilog_failure;
    bool lacks_user;
    bool has_gpu_fault;
    ClaimAnswer *gpus; /* on the heap: what they did, once they have been given up; or NULL */
};

/* Begins the journal with READY, but does not send it. READY holds all that an agent needs to see the job out, should
 * this process be killed. */
bool report_write_ready(const struct services *services, struct error *err);
/* The Prolog has ended well. */
void report_prepared(const struct services *services);
/* The time limit has come, and the job is about to be stopped for it. */
void report_timeout(const struct services *services);
/* So that the controller knows how the job went before the node has done with it. A node's failure is told only at the
 * end, since the job is then requeued. Returns whether it was sent. */
bool report_stopping(const struct services *services, const struct job_result *result);
/* The last report. */
void report_ended(const struct services *services, const struct job_result *result);
