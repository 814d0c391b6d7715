/* How a step's PMI-1 and PMIx servers on one node reach the rest of the step. */
#pragma once

#include "lib/wire/channel.h"

struct mpi_server_hooks {
    void *context;
    /* Something for the other nodes' servers; or BEGUN, FINALIZED or ABORT for one rank. It may call the server back.
     */
    void (*send)(void *context, const Exchange *exchange);
    /* An error for the user to read, on the standard error of the task with this index on the node. */
    void (*complain)(void *context, size_t task, const char *text);
};
