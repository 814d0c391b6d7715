/* A server of PMI-1 and PMI-2, which MPICH and its relatives speak on a socket that each task inherits.
 *
 * Tasks put values, enter a barrier, and then get each other's. When all of a node's tasks are at the barrier, what
 * they have put is sent to every node as one BARRIER exchange. The barrier opens when every node's has come. The
 * messages are the job's own bytes, so their length and the size of the store are limited. */
#pragma once

#include "daemon/supervisor/steps/mpi/server_hooks.h"
#include "lib/base/poller.h"

struct pmi;

/* Tasks are known by their index in `part`. The step and its part are borrowed. */
struct pmi *pmi_new(const Step *step, const StepAlloc *part, struct mpi_server_hooks hooks);
void pmi_free(struct pmi *pmi);

/* Returns the task's end of a new socket, or -1 with errno set. */
int pmi_open_task(struct pmi *pmi, size_t task);
/* Acts on what the task has said so far. */
void pmi_serve_task(struct pmi *pmi, size_t task);
void pmi_watch(struct pmi *pmi, struct poller *poller);
void pmi_take_barrier(struct pmi *pmi, const Exchange *exchange);
