/* sacctmgr_show: `sacctmgr show`: its entities, their default columns, and the words that it takes. */
#pragma once

#include "cmd/accounting/sacctmgr_context.h"

/* Takes the words after "show". */
bool sacctmgr_show(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err);
/* For docs/slurm-table.md. */
void sacctmgr_print_entities(void);
