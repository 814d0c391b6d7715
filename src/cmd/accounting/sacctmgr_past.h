/* sacctmgr_past: the listers of nodes' events, of reservations and of transactions, which have conditions of their own.
 */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

lister list_events, list_reservations, list_transactions;
