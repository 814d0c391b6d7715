/* What each node could give a job, and the choice among them. Shared by place.c, offers.c and switches.c. */
#pragma once

#include "lib/sched/place/place.h"
#include "lib/sched/place/rank.h"

/* What one node could take, and then what it is given. */
struct offer {
    uint32_t node;
    struct portion least, most, given;
    struct rank rank;
    bool forced, chosen;
};

struct search {
    const struct demand *demand;
    const struct request *request;
    const struct pool *free;
    VEC(struct offer) offers;
    size_t fewest, most; /* nodes */
    size_t ranked_for;   /* the count of nodes that the ranks assume; 0 if there are none */
    bool choosy;         /* on some node, fit_choose() can fail */
};

/* Marks enough offers as chosen, and leaves them all in node order. */
bool offers_choose(struct search *search, const struct node_choice *choice);
/* Shares the tasks and GPUs out among the chosen. */
void offers_deal(struct search *search);
/* Gives each share of this size to the best-ranked offer that can take it. */
void offers_move(struct search *search, struct portion node_alloc);
/* Most GPUs first, then most tasks, then by rank. */
int offers_by_size(const void *a, const void *b);

/* Chooses among all the search's offers, and may lower or drop some. `placement` may be NULL. */
bool search_choose(struct search *search, const struct node_choice *choice, struct placement *placement);
/* The same, keeping the nodes close on the network. */
bool switches_choose(const struct search *search, const struct node_choice *choice, struct placement *placement);
