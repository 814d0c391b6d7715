/* option_variables: the variables that repeat a job's or a step's options, from which an srun inside takes them up. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/job.pb-c.h"

/* Unsets those whose options were not given. */
void option_variables_set(struct env *env, const JobSpec *spec);

/* Each adds nothing if the spec says nothing. */

/* "cpu=4,gres/gpu=1" */
void format_tres_per_task(struct buf *out, const JobSpec *spec);
/* "gres/gpu:closest", or what --gpus-per-task implies. */
void format_tres_bind(struct buf *out, const JobSpec *spec);
