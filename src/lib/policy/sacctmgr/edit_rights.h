/* edit_rights: who may change what in the accounts. Each of these sets the error if the answer is no. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

/* What lies in or below the association. NULL stands for what only an operator may change. */
bool may_touch(const struct applying *applying, const Association *association);
/* The association itself. A coordinator may not loosen what binds the account that they were given. */
bool may_edit(const struct applying *applying, const Association *association);
