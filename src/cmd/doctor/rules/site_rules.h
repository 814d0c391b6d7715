/* site_rules: the rules about defaults, partitions and the keys that stand on their own.
 *
 * Whether the defaults leave GPUs idle is found by placing jobs with the scheduler's own code. */
#pragma once

#include "cmd/doctor/exam.h"

void check_site(struct exam *exam);
