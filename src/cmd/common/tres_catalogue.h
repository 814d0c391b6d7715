/* tres_catalogue: every kind of resource that the cluster counts, in the order of Slurm's ids.
 *
 * The first eight are the same in every Slurm. Those of AccountingStorageTRES follow, and then all else that the
 * cluster has or a limit names, since Berth counts those unasked. */
#pragma once

#include "lib/model/tres.h"
#include "lib/wire/message.pb-c.h"

/* Appends them, each with the cluster's total. */
void tres_catalogue_fill(struct tres_list *catalogue, const AccountList *list);
/* Of one of its entries. */
uint32_t tres_catalogue_id(const struct tres_list *catalogue, const struct tres *tres);
