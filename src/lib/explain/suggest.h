/* suggest: the smallest changes to a request that would start it now. Each is tried in a what-if. */
#pragma once

#include "lib/explain/inquiry.h"

/* As if the job were cancelled and submitted again. */
void explain_changes(const struct inquiry *inquiry, Explanation *explanation);
