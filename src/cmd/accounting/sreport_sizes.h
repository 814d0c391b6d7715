/* sreport_sizes: the reports on jobs, which have a row for each account or WCKey and a column for each range of sizes.
 *
 * A job's size is how much it had of the one resource that is reported. Each function fills the report's sheet, and
 * lists the titles of those columns. */
#pragma once

#include "cmd/accounting/sreport_context.h"

#define SIZES_TOTAL "Total Count"
#define SIZES_SHARE "% of cluster"

bool sreport_sizes_by_account(struct sreport *sreport, struct error *err);
bool sreport_sizes_by_wckey(struct sreport *sreport, struct error *err);
bool sreport_sizes_by_both(struct sreport *sreport, struct error *err);
