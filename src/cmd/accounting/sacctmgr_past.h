/* sacctmgr_past: the listers of nodes' events and of reservations, which have conditions of their own. */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

lister list_events, list_reservations;
