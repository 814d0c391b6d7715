/* offers: given what each node could take of a job, which nodes it gets and how it is shared out among them.
 *
 * This is arithmetic on counts and ranks. It never looks at a node. */
#pragma once

#include "lib/sched/place/demand.h"
#include "lib/sched/place/rank.h"

/* What one node could take, and then what it is given. */
struct offer {
    uint32_t node;
    struct portion least, most, given;
    struct rank rank;
    enum node_sleep sleep;
    bool forced, chosen;
};

struct offers {
    struct offer *items;
    size_t count, capacity;
};

struct node_search {
    const struct demand *demand;
    const struct request *request;
    const struct pool *free;
    struct offers offers;
    size_t fewest, most; /* nodes */
    size_t ranked_for;   /* the count of nodes that the ranks assume; 0 if there are none */
    bool choosy;         /* on some node, fit_choose() can fail */
    bool has_sleepers;   /* some offer may not be awake */
};

/* Marks enough offers as chosen, and leaves them all in node order. */
bool offers_choose(struct node_search *search, const struct node_choice *choice);
/* Shares the tasks and GPUs out among the chosen. */
void offers_deal(struct node_search *search);
/* Gives each share of this size to the best-ranked offer that can take it. */
void offers_move(struct node_search *search, struct portion share);
/* Most GPUs first, then most tasks, then by rank. */
int offers_by_size(const void *a, const void *b);
