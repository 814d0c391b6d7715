/* partition_keys: the keys of PartitionName lines. */
#pragma once

#include "lib/conf/syntax/key_table.h"

extern const struct key_table partition_keys;
