/* shared_cards: quick bounds on what one node's GPUs have for a job, where other jobs have parts of them.
 *
 * A node may then have hundreds of jobs, and a search would otherwise add up all their pools again at the end of each.
 * These look at GPUs alone, and may promise too much but never too little. */
#pragma once

#include "lib/sched/books/books.h"

/* The running jobs leave the whole GPUs that are needed no sooner than this. It is 0 for any other need. */
int64_t shared_cards_clear_at(const struct books_view *books, uint32_t node, struct node_need need);

/* Only this module looks inside. */
struct shared_cards {
    const struct books_view *books;
    const struct node *node;
    const struct tenant *own; /* NULL if it makes no difference whose the jobs are */
    struct node_need need;
    uint64_t open; /* in service, no job's whole, and not closed to the tenant */
    uint64_t taken[NODE_MAX_GPUS];
};

/* Starts from what the running jobs leave at that time. */
void shared_cards_begin(struct shared_cards *cards, const struct books_view *books, uint32_t node,
                        const struct tenant *own, struct node_need need, int64_t time);
/* Takes away a booking that is in force at that time. */
void shared_cards_take(struct shared_cards *cards, const struct node_entry *entry);
/* The same for one that begins later. Its part may take the place of another that ends, so the two are not added. */
void shared_cards_take_later(struct shared_cards *cards, const struct node_entry *entry);
bool shared_cards_might_serve(const struct shared_cards *cards);
