/* sacctmgr_show: `sacctmgr show`. The controller sends all that the caller may see, and the conditions apply here. */
#pragma once

#include "cmd/accounting/sacctmgr_context.h"

/* Takes the words after "show". */
bool sacctmgr_show(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err);
