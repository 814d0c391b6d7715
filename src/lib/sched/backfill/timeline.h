/* timeline: the earliest time at which a job fits, if running jobs use all their time.
 *
 * A job that does not fit now can begin to fit only when something ends. So a window is slid from one end to the next,
 * and only the node where something has ended is looked at again. The timeline keeps nothing from one search to the
 * next but room to work in. */
#pragma once

#include "lib/sched/backfill/window.h"

struct timeline;

struct timeline *timeline_new(const struct books_view *books);
void timeline_free(struct timeline *timeline);

/* Moves the window to the first time, from its own start and before `before`, at which the demand fits, and places it
 * there. Sets *met_limit if a limit or a licence stood in its way. */
bool timeline_find(struct timeline *timeline, const struct window *window, const struct demand *demand, int64_t before,
                   bool *met_limit);

/* Whether the node could take any of the demand at some time before `before`. `need` is the demand's. The window is
 * moved. */
bool timeline_node_serves(const struct window *window, const struct demand *demand, struct node_need need,
                          uint32_t node, int64_t before);
