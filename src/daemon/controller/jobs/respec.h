/* Giving jobs a spec that differs only in their priority, so that nothing about it need be checked again.
 *
 * Jobs that shared a spec and are changed alike, one after another, share the new one. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* The last change. It holds no spec, so it may be kept between stints. Zeroed means that there has been none. */
struct respec {
    int64_t from_id, to_id;
    uint32_t job_id;
};

void job_set_rank(struct controller *controller, struct respec *last, struct job *job, uint32_t priority, int32_t nice);
