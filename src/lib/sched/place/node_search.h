/* node_search: asks each node what it could take of a job, and turns the chosen offers into a placement. It knows
 * nothing of the network. */
#pragma once

#include "lib/sched/place/offers.h"
#include "lib/sched/place/placement.h"

/* Given the offer's node and its least portion, works out its most. False if the node can offer nothing. */
bool node_search_make_offer(struct node_search *search, struct offer *offer);
/* Ranks each node by what it would get if the job were shared evenly among so many. */
void node_search_rank(struct node_search *search, size_t nodes);
/* Chooses among all the search's offers, and may lower or drop some. `placement` may be NULL. */
bool node_search_choose(struct node_search *search, const struct node_choice *choice, struct placement *placement);
