/* transaction: the record of one of sacctmgr's changes, with Slurm's name for its action. */
#pragma once

#include "lib/policy/sacctmgr/selection.h"

/* Without its id, time and actor. Long texts are cut short. */
Transaction *transaction_describe(struct arena *arena, const AccountChange *change, const struct selection *selection);
/* The same for `modify job`. It has the keys without their values, which PrivateData=jobs may keep from its readers. */
Transaction *transaction_describe_job(struct arena *arena, uint32_t job_id, Setting *const *settings, size_t count);
