/* --mail-type. The subjects are Slurm's, since sites' mail programs and people's filters read them. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

void mail_begin(struct controller *controller, const struct job *job);
/* Also for a job that is about to be requeued. */
void mail_end(struct controller *controller, const struct job *job);
void mail_invalid_dependency(struct controller *controller, const struct job *job);
/* Sends those about the time limit that are due. Returns when the next is. */
int64_t mail_about_time(struct controller *controller, struct job *job);
