/* The parts of sacctmgr. */
#pragma once

#include "cmd/common/report.h"
#include "lib/client/client.h"

struct sacctmgr {
    struct client client;
    struct report_options report;
    bool immediate, quiet, read_only, with_associations;
};

/* Takes the words after "show". */
bool sacctmgr_show(struct sacctmgr *sacctmgr, const char *const *words, size_t count, struct error *err);
