/* The features that the config makes a launch need, and the nodes whose release lacks them.
 *
 * Such a node would run jobs and leave out part of what the site has asked for, so it is given none.
 * lib/wire/features.h has the rule. Each setting here must be one that features_list_needed() finds in a launch, and
 * the other way round. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

struct launch_need {
    const char *feature;
    const char *reason; /* for a node that lacks it */
};

/* Of its agent's release. False if it has no agent. */
bool node_has_feature(const struct live_node *node, const char *feature);
/* The first that the node's agent lacks. NULL if there is none, or if it has no agent. */
const struct launch_need *node_find_lack(const struct controller *controller, const struct live_node *node);
