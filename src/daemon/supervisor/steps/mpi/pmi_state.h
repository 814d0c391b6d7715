/* What the two versions of PMI share on one node: the tasks' sockets, the values and the barrier. */
#pragma once

#include "daemon/supervisor/steps/mpi/server_hooks.h"
#include "lib/base/map.h"

enum { PMI_LONGEST_KEY = 64, PMI_LONGEST_VALUE = 1024 };

struct pmi_client {
    struct pmi *pmi;
    size_t index;
    int fd; /* or -1 */
    struct buf unread;
    bool is_at_barrier;
    bool speaks_2;
    struct buf awaited_fact; /* the key of one about the node that no task has put yet */
    struct buf thread;       /* that waits for that, or for the barrier */
};

struct pmi {
    const Step *step;
    const StepAlloc *part;
    struct mpi_server_hooks hooks;
    struct pmi_client *clients;
    struct arena arena; /* of the values */
    struct map values, node_facts;
    size_t stored_bytes;
    struct buf unshared;          /* keys and values that the other nodes have yet to be told, each ended by a NUL */
    size_t arrivals, nodes_heard; /* at the barrier */
};

/* A task waits for each answer, so one whose socket is full is not following the protocol, and is cut off. */
void pmi_send(struct pmi_client *client, const struct buf *message);
/* BEGUN, FINALIZED or ABORT. */
void pmi_tell(const struct pmi_client *client, Exchange__Kind kind, int status);

/* Into one of the two maps. False if it is too large, or the store is full. */
bool pmi_store(struct pmi *pmi, struct map *map, const char *key, const char *value);
/* The same for a value that the other nodes get at the next barrier. */
bool pmi_put(struct pmi *pmi, const char *key, const char *value);
/* Which node has each rank, as PMI_process_mapping. */
void pmi_store_mapping(struct pmi *pmi);
/* What one node has put. */
void pmi_store_shared(struct pmi *pmi, ProtobufCBinaryData data);
/* The barrier may open before this returns. */
void pmi_enter_barrier(struct pmi_client *client);
