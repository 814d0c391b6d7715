/* shared_cards: quick bounds on when a node's GPUs could serve a job, where other jobs have parts of them.
 *
 * A node may then have hundreds of jobs, and a search would otherwise add them all up again at the end of each. Both
 * functions look at GPUs alone, and may promise too much but never too little. */
#pragma once

#include "lib/sched/backfill/window.h"

/* No window that starts before this time has the whole GPUs that are needed. */
int64_t shared_cards_clear_at(const struct books_view *books, uint32_t node, struct node_need need);
/* Whether the running jobs alone leave enough at that time. */
bool shared_cards_might_serve_at(const struct books_view *books, uint32_t node, struct node_need need, int64_t time);
/* Whether there might be enough throughout the window. */
bool shared_cards_might_serve(const struct window *window, uint32_t node, struct node_need need);
