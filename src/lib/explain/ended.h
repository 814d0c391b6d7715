/* ended: why a job ended. */
#pragma once

#include "lib/explain/explanation.h"

/* `canceller` is the name of the user who cancelled it, if one did. */
void explain_ended(const JobInfo *info, const char *canceller, Explanation *explanation);
