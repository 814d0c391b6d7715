/* sacctmgr_context: one run of sacctmgr: its options and its connection, which serve every command that is typed. */
#pragma once

#include "cmd/common/report.h"
#include "lib/client/client.h"

struct sacctmgr {
    struct client client;
    struct report_options report;
    bool immediate, quiet, read_only, with_associations, json;
};
