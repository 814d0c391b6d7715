/* sacctmgr_fields: the columns of `sacctmgr show`. As in Slurm, any entity takes any, and one that it lacks is blank.
 *
 * A lister sets a cell by the field's first spelling in full, such as "DefaultAccount". */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

/* It also notes in the listing which limits are shown. */
bool sacctmgr_choose_columns(struct listing *listing, const char *format, struct columns *columns);
void sacctmgr_set_limits(struct listing *listing, Limit *const *limits, size_t count);
void sacctmgr_set_span(struct listing *listing, const char *name, int64_t seconds);

void sacctmgr_print_fields(void);
