/* waiting: what keeps a job from starting, and when it will. A thing is named only if the scheduler, given that back,
 * gets further. */
#pragma once

#include "lib/explain/inquiry.h"

/* Adds what keeps the job from the resources that it needs, and where its values came from. It must have a shape. */
void explain_waiting(const struct inquiry *inquiry, Explanation *explanation);
/* Adds when the job should start. It must be queued. */
void explain_start(const struct inquiry *inquiry, Explanation *explanation);
