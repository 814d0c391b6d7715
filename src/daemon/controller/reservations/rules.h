/* Which of a reservation's flags and lists go together, and the flags that follow from how it was asked for. */
#pragma once

#include "daemon/controller/reservations/draft.h"

/* Call once every key has been set, and before it is placed. */
bool draft_settle_flags(struct draft *draft);
