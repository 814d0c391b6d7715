/* edit_rights: who may change what in the accounts. Each of these sets the error if the answer is no. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* `what` goes on from "only an administrator can". */
bool may_administer(const struct applying *applying, const char *what);
/* What lies in or below the association. NULL stands for what only an operator may change. */
bool may_touch(const struct applying *applying, const Association *association);
/* The association itself. A coordinator may not loosen what binds the account that they were given. */
bool may_edit(const struct applying *applying, const Association *association);

/* What an association has before a change, be it its own or inherited. It is in the editor's arena. */
struct grants {
    Limit **limits;
    size_t limit_count;
    const char *qos;
    uint32_t priority;
    bool is_new;
};

struct grants grants_of(const struct applying *applying, const Association *association, bool is_new);
/* After the change. A coordinator can give no more than the association had, or than the account above has. As in
 * Slurm, only the QOS of a new association are checked. */
bool may_grant(const struct applying *applying, const Association *association, const struct grants *before);
