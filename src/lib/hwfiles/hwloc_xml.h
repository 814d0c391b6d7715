/* hwloc_xml: the CPUs, GPUs and links in the output of `lstopo --of xml`. Of all the formats, it says the most. */
#pragma once

#include "lib/hwfiles/wiring_reader.h"

bool hwloc_xml_read(struct wiring_reader *reader);
