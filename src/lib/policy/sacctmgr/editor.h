/* editor: a copy of the accounts that is being changed, with who is changing it and what has been done so far. */
#pragma once

#include "lib/policy/sacctmgr/selection.h"

/* Set the first three fields, and index a copy of the accounts: after a refusal, that copy is not to be used. */
struct editor {
    const struct cluster *cluster;
    const char *caller;
    Person__Level level; /* with None, only the accounts that the caller coordinates can be changed */
    struct tree tree;
    struct arena arena;
    struct buf report;   /* what was done, in sacctmgr's words */
    struct buf warnings; /* whole lines */
    size_t changes;
    size_t not_binding;        /* of those, how many only chose the caller's default account or changed a resource */
    bool ignores_coordinators; /* DisableCoordDBD */
    struct words resets;       /* the meters that are to start again from 0 */

    /* For changes to resources. The second is by the index of the cluster's licence, and may be NULL. */
    int64_t now;
    uint64_t *licenses_used;

    bool has_deleted;
    struct map stale_associations, stale_qos; /* by id: what `load clean` is to delete, unless the file has it */
};

/* One change under way. */
struct applying {
    struct editor *editor;
    struct tree *tree;
    const AccountChange *change;
    struct selection selection;
    struct error *err;
};
