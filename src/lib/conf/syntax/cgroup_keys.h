/* cgroup_keys: the keys of cgroup.conf. */
#pragma once

#include "lib/conf/syntax/key_table.h"

extern const struct key_table cgroup_keys;
