/* node_keys: the keys of NodeName and NodeSet lines. */
#pragma once

#include "lib/conf/syntax/key_table.h"

extern const struct key_table node_keys, set_keys;
