/* How long the loop is held, during which nobody else is served.
 *
 * A hold is one event, with whatever follows it before the next event or the end of the loop's turn. It has parts, each
 * with a cause, and the cause of the longest part is that of the hold. A cause is a text that lasts for good.
 *
 * Work on many jobs is done in stints. It asks before each job whether the hold allows more, and if not, goes on in a
 * later turn of the loop. */
#pragma once

#include "daemon/controller/core/context.h"

struct holds *holds_new(void);
void holds_free(struct holds *holds);

/* Ends the hold that is under way, if there is one. */
void hold_begin(struct controller *controller, const char *cause);
/* Begins the next part, or a hold if none is under way. */
void hold_turn_to(struct controller *controller, const char *cause);
void hold_end(struct controller *controller);

bool hold_has_time(const struct controller *controller);
/* `done` is how many jobs this stint has dealt with. A few are always allowed, so that no work waits for good behind
 * other work, and a small change is never split. */
bool hold_allows_more(const struct controller *controller, size_t done);
/* Whether that many are always allowed. */
bool hold_is_few(const struct controller *controller, size_t count);
