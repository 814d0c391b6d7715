/* site_keys: the keys of slurm.conf that stand on their own. */
#pragma once

#include "lib/conf/syntax/key_table.h"

extern const struct key_table site_keys;
