/* The other end of one connection: a command, an agent or a relay.
 *
 * This is what lasts from one request to the next. Who the caller counts as is worked out afresh for each request: see
 * auth/call.h. */
#pragma once

#include <sys/types.h>

#include "lib/wire/message.pb-c.h"

/* The user and group of a caller who is nobody in particular. */
#define ANONYMOUS_UID UINT32_MAX

struct errand;
struct outbox;
struct parked_request;
struct relay;
struct live_node;

struct peer {
    void *connection;
    /* As the kernel gave them, or as a relay claims them. */
    uid_t claimed_uid;
    gid_t claimed_gid;
    bool is_public; /* it has asked to be answered as an anonymous caller */

    struct relay *relay;     /* if it is a relay */
    const struct relay *via; /* if it comes through one */
    struct live_node *node;  /* if it is that node's agent */
    uint64_t launch_batch;   /* the number of the batch with which its last launch leaves; jobs/orders.c */
    uint32_t client_of;      /* the job that it waits for as an srun or salloc; or 0 */

    struct errand *errand;         /* see errands.h; or NULL */
    bool is_gone;                  /* its connection has closed, and it is kept for its errand */
    struct outbox *outbox;         /* outbox.c's */
    struct parked_request *parked; /* parked.c's; or NULL */
    Message *with_job_submit;      /* job_submit.c's: the request that the script is looking at, or NULL */
};

struct peer_set {
    struct peer **items;
    size_t count, capacity;
};
