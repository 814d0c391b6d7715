/* Keeps each reservation that has ended, for sacctmgr and sreport, until PurgeResvAfter. */
#pragma once

#include "daemon/controller/core/context.h"

/* Call when it is deleted, or one of its times is over. One that never began is not kept. */
void reservation_keep_in_history(struct controller *controller, const Reservation *reservation);
