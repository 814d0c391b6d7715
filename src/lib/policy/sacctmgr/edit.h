/* edit: sacctmgr's changes to the accounts: adding, changing and deleting records, and who may do which.
 *
 * Changes are made to a copy, so that a refusal anywhere leaves the accounts as they were. An operator may change
 * anything but AdminLevel. A coordinator may change only what lies below the accounts that they were given. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

void editor_done(struct editor *editor);

bool editor_apply(struct editor *editor, const AccountChange *change, struct error *err);
/* Call last: checks all that must hold between the records. */
bool editor_finish(struct editor *editor, struct error *err);

/* New accounts, in use, from the text of a `sacctmgr dump`; NULL if any of it is refused. */
Accounts *accounts_from_dump(const struct cluster *cluster, const char *text, struct error *err);
