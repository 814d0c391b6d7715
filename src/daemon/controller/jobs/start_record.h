/* What a job's record says of its start: when, where and on what terms. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* For a job that the scheduler has just given an allocation. */
void job_record_start(struct controller *controller, struct job *job);
/* For a job whose nodes have woken since: its time begins again. */
void job_record_wake(struct controller *controller, struct job *job, int64_t start_ms);
