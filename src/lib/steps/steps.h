/* Laying a step out inside its job. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/model/job.h"

struct step_request {
    const JobSpec *spec;
    bool whole_job; /* the job's own layout */
    bool exact;     /* only the CPUs that its tasks need, not all the job has on its nodes */
    bool overlap;   /* neither waits for other steps nor keeps them waiting */
    uint32_t first_share;
    const struct cluster *cluster;
    const bool *unfit; /* for each share, whether its node has failed or lacks the step's features; may be NULL */
    bool all_gpus;     /* it sees all that the job has, even more than were asked for */
};

enum step_verdict { STEP_FITS, STEP_MUST_WAIT, STEP_NEVER_FITS };

/* Fills in the shares and counts of `step`, a heap record, if it fits beside the job's `running` steps. */
enum step_verdict step_lay_out(const Job *job, const JobSpec *job_spec, Step *const *running, size_t running_count,
                               const struct step_request *request, Step *step, struct error *err);
