/* What slurm.conf says of srun and sbcast: MpiParams, BcastParameters and some of LaunchParameters. */
#pragma once

#include "lib/conf/loader.h"

void steps_settle(struct loader *loader);
