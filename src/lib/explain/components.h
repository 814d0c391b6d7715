/* components: what keeps the components of a heterogeneous job from starting together.
 *
 * A component that has no room even by itself is studied as a plain job is. If they would still not fit together with
 * those causes gone, the jobs that are then in their way are named. */
#pragma once

#include "lib/explain/study.h"

/* Names the licences, limits and resources that the job lacks. False if it would still be over a limit with all the
 * jobs that are named gone. */
bool study_components(struct study *study);
