/* "localhost" in a list of nodes stands for the node that the command runs on. */
#pragma once

#include "lib/client/client.h"

/* The list with that node's name in place of "localhost". It is returned as it is if it is NULL or malformed, or if
 * this machine is no node. In a job, a prolog or an epilog, the controller is not asked. */
const char *own_node_substitute(struct client *client, const char *list);
