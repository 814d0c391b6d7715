/* editor: a copy of the accounts that is being changed, with who is changing it and what has been done so far. */
#pragma once

#include "lib/model/cluster.pb-c.h"
#include "lib/policy/tree.h"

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
    size_t own_defaults;       /* of those, how many only chose the caller's default account */
    bool ignores_coordinators; /* DisableCoordDBD */
    struct words resets;       /* the meters that are to start again from 0 */
};
