/* Writing to the supervisor. Both of berth-pmix's threads do, so each message goes whole, under a lock. */
#pragma once

#include "lib/wire/channel.h"

/* These wait until the supervisor has room. */
void to_supervisor_send(const Exchange *exchange);
void to_supervisor_fail(const struct error *err);
