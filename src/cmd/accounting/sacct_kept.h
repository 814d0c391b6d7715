/* sacct_kept: --batch-script and --env-vars.
 *
 * Both come from what AccountingStoreFlags has kept. A script is also to be had without that, until MinJobAge. */
#pragma once

#include "cmd/common/report.h"
#include "lib/client/client.h"

/* Returns the exit status. */
int sacct_print_kept(struct client *client, ListHistory *request, bool environments,
                     const struct report_options *options);
