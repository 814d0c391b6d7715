/* scontrol_update: `scontrol update`.
 *
 * A job's values are read as the sbatch options that they stand for, so the two commands take the same text. The keys
 * of a node or a partition go to the controller as they are, and it reads them as it reads slurm.conf. */
#pragma once

#include "cmd/control/scontrol_context.h"

int scontrol_update(struct scontrol *scontrol, const char *const *words, size_t count);
