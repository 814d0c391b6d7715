/* step_request: asking the controller for srun's step, and waiting until other steps have left room for it. */
#pragma once

#include "cmd/srun/step_parts.h"
#include "lib/client/client.h"

/* `creates` has one for each part. The parts then borrow from the client. It survives a restart of the controller. */
bool step_request(struct client *client, struct step_parts *parts, StepCreate **creates, struct error *err);
