/* window: what is free for one job throughout a span of time.
 *
 *            start                          end
 *   window     ├─────────────────────────────┤
 *   running  ──────────┤                            in the way at the start
 *   booked                     ├───────────────     begins inside, so in the way too, unless the job outranks it
 *   booked                                   ├───   not in the way
 *
 * This module has the rules of who must keep clear of whom. It only reads the books. Those of who may share a node
 * with whom are in books/occupancy.h. */
#pragma once

#include "lib/sched/books/books.h"

struct window {
    const struct books_view *books;
    struct alloc *own; /* says when and for whom, and is given the placement */
    int64_t now;
    bool is_at_once; /* the job would start now, so jobs that should have ended, but have not, are still in the way */
    uint32_t depth;  /* see struct occupancy */
    bool ignores_sleep; /* nodes that are off are as good as the others */
};

/* Whether the job must keep clear of a booking or reservation, wherever their times overlap. */
bool window_gives_way_to(const struct window *window, const struct alloc *other);
/* Whether the job must keep clear of the alloc at that time. */
bool window_heeds(const struct window *window, const struct alloc *other, int64_t time);
/* Whether the job must keep clear of a booking or reservation that begins inside the window, after its start. */
bool window_runs_into(const struct window *window, const struct alloc *other);
/* Whether it must keep clear of one that is in force now, or that it runs into. */
bool window_meets(const struct window *window, const struct alloc *other);

/* Whether the rules of books/occupancy.h can make any difference to the job there. */
bool window_has_terms_on(const struct window *window, uint32_t node);
/* What the node has free for the job throughout the window. Jobs marked as victims are taken to be preempted. */
void window_fill_pool(const struct window *window, uint32_t index, struct pool *pool);
/* Whether the job's placement is free. Limits are left out of account. */
bool window_has_room(const struct window *window);

/* Quick counts, which spare most calls of window_fill_pool(). The first may be too high, and the second may say yes
 * wrongly. */
uint32_t window_count_gpus(const struct window *window, uint32_t node);
bool window_might_serve(const struct window *window, uint32_t node, struct node_need need);

/* For these two, `scratch` has a pool for each node, which they overwrite. */

/* The nodes that might serve the demand, with what they have free. The window must be at once. The result lasts until
 * the free index makes another list. */
struct candidates window_list_candidates(const struct window *window, const struct demand *demand,
                                         struct pool *scratch);
/* The reservation that keeps the job from `pools`, which it would otherwise fit; or NULL. */
const struct sched_reservation *window_find_reservation(const struct window *window, const struct demand *demand,
                                                        const struct pool *pools, struct pool *scratch);
