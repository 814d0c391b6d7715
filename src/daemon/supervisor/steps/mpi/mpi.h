/* Wiring up a step's MPI programs on this node.
 *
 * A task may speak PMI, in either version, or PMIx, and the step offers both unless its srun says otherwise. What one
 * node's server shares goes to srun, which sends it back to every node in one order. A step with one node skips that
 * trip. */
#pragma once

#include "daemon/supervisor/steps/services.h"
#include "daemon/supervisor/steps/streams.h"

struct mpi;

/* Call before the tasks start. Tasks are known by their index on the node. The step is borrowed. */
struct mpi *mpi_new(const struct services *services, const Step *step, size_t step_node, const StepLaunch *launch,
                    struct streams *streams);
void mpi_free(struct mpi *mpi);

/* Sets `pmi_fd` to the task's end of its PMI-1 socket, if it is to have one. False with errno set. */
bool mpi_open_task(struct mpi *mpi, size_t task, int *pmi_fd);
/* For the task's own process. It leaves `pmi_fd` open across exec. */
void mpi_set_variables(const struct mpi *mpi, size_t task, int pmi_fd, struct env *env);
/* For a task that has ended: hears its last words, and returns whether it had told a server that it was done. */
bool mpi_end_task(struct mpi *mpi, size_t task);

void mpi_watch(struct mpi *mpi, struct poller *poller);
/* From srun. */
void mpi_take(struct mpi *mpi, const Exchange *exchange);
/* The step is being stopped, so a server's end is no longer news. */
void mpi_expect_end(struct mpi *mpi);
