/* rocm_topo: the tables of `rocm-smi --showtopo`: XGMI links and each GPU's NUMA node. Any table may be missing. */
#pragma once

#include "lib/hwfiles/wiring_reader.h"

bool rocm_topo_read(struct wiring_reader *reader);
