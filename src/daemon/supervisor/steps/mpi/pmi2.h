/* PMI-2: PMI-1's values and barrier under other names, and facts that only the tasks of one node share.
 *
 * Spawning, publishing names and joining other jobs are refused. */
#pragma once

#include "daemon/supervisor/steps/mpi/pmi_state.h"

/* Acts on each whole message that has come. False if what has come is not PMI-2. */
bool pmi2_obey(struct pmi_client *client);
void pmi2_pass_barrier(struct pmi_client *client);
