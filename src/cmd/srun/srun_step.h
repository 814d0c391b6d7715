/* srun_step: srun while its tasks run: their streams, their ends, and the user's signals.
 *
 * srun talks to the job's supervisors, and not to the controller, so a step goes on while the controller is away. */
#pragma once

#include "cmd/srun/step_parts.h"

struct step_result {
    uint32_t status;
    bool interrupted; /* by srun's user */
};

/* Starts the tasks and stays with them until they have all ended. If the one part has no launch, it only joins them. */
bool step_run(const char *state, const struct step_parts *parts, struct step_result *result, struct error *err);
/* Tells each node at once, so that the step does not keep its CPUs while it waits for an srun. */
void step_abandon(const char *state, const struct step_parts *parts);
