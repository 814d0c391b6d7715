/* PMI-1: lines of "cmd=NAME key=value ...". Every task begins in it, and its first line may ask for PMI-2. */
#pragma once

#include "daemon/supervisor/steps/mpi/pmi_state.h"

/* Acts on each whole line that has come, until the task changes to PMI-2. */
void pmi1_obey(struct pmi_client *client);
void pmi1_pass_barrier(struct pmi_client *client);
