/* edit_delete: `sacctmgr delete` of users, accounts and QOS, and taking records out of the accounts. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* Both free the records, and index the tree again. The second also strikes the QOS from every list. */
void drop_associations(struct tree *tree, const struct association_set *doomed);
void drop_qos(struct editor *editor, Qos *qos);

bool delete_associations(const struct applying *applying);
