/* tenants: whose the processes on a card are, and what each job and step has there.
 *
 * A process is a job's if it is in its supervisor's session, below the supervisor, or in the job's cgroup, as a login
 * is. It is also a step's if it is one of the tasks, in a task's process group, below a task, or in the step's cgroup,
 * as one in Podman's container is. The cost is a few reads of /proc for each process, however many jobs share the card.
 */
#pragma once

#include "daemon/probe/ledger.h"
#include "lib/base/map.h"
#include "lib/gpu/vendor.h"

/* One claim on the card, and the sums over its processes. */
struct tenant {
    ClaimRecord *record;
    size_t place;        /* of the card in the claim */
    struct tenant *next; /* of the same supervisor */
    size_t processes;
    uint64_t bytes; /* at the least */
    uint32_t percent;
    bool is_sized, is_timed; /* those two are known */
};

struct tenants {
    VEC(struct tenant) all; /* the oldest first */
    struct map by_supervisor;
    struct numbers strays; /* that compute on the card, and are no tenant's */
};

void tenants_done(struct tenants *tenants);
/* The ledger's claims must stay as they are while the result is in use. */
void tenants_find(struct tenants *tenants, const struct ledger *ledger, const char *uuid);
/* Whether it has only a part of the card, and whether any has. */
bool tenant_shares(const struct tenant *tenant);
bool tenants_share(const struct tenants *tenants);
void tenants_measure(struct tenants *tenants, const struct observation *seen);
/* The first of that supervisor's. */
struct tenant *tenants_of_supervisor(const struct tenants *tenants, uint32_t pid);
