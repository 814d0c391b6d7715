/* How much a job cares about the links between its GPUs: the values of --gpu-links and GpuLinksDef. */
#pragma once

#include "lib/base/util.h"

#define LINKS_GRAMMAR "prefer, prefer:TIME, require or any, with a time such as 10 (minutes), 0:30 or 2h"

enum link_mode { LINKS_PREFER, LINKS_ANY, LINKS_REQUIRE };

struct link_policy {
    enum link_mode mode;
    uint32_t patience_s; /* with LINKS_REQUIRE: how long before it becomes LINKS_PREFER; 0 for never */
};

bool link_policy_parse(const char *text, struct link_policy *policy);
