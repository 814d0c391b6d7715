/* Checking the pages of a large database on a thread, once the controller has started.
 *
 * If they are damaged the controller stops, as it would have refused to start. Jobs go on without it. */
#pragma once

#include <uv.h>

#include "lib/store/store.h"

struct page_check;

/* NULL if the store has been checked already. `on_damage` is called on the loop, after the damage has been logged. */
struct page_check *page_check_start(uv_loop_t *loop, struct store *store, void (*on_damage)(void *context),
                                    void *context);
/* It cuts the check short. */
void page_check_free(struct page_check *check);
