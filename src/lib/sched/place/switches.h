/* switches: keeps a job's nodes close on the network.
 *
 * The job takes the lowest switch or block that fits, the tightest such, and in it the fewest leaves. The ranks then
 * choose among the nodes of those leaves. */
#pragma once

#include "lib/sched/place/node_search.h"

/* As node_search_choose(), but leaves the search's offers as they are. */
bool switches_choose(const struct node_search *search, const struct node_choice *choice, struct placement *placement);
