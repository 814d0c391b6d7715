/* edit_resources: `sacctmgr add`, `modify` and `delete resource`. Only an operator may. */
#pragma once

#include "lib/policy/sacctmgr/editor.h"

bool edit_resources(const struct applying *applying);
