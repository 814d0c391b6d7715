/* sacctmgr_service: what sacctmgr tells of slurmdbd, whose work the controller does. Each prints for itself. */
#pragma once

#include "cmd/accounting/sacctmgr_listing.h"

lister show_configuration, show_statistics, show_runaway_jobs;

bool sacctmgr_ping(struct sacctmgr *sacctmgr, struct error *err);
bool sacctmgr_clear_statistics(struct sacctmgr *sacctmgr, struct error *err);
