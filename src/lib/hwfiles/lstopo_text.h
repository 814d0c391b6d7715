/* lstopo_text: what `lstopo` prints on a console. It shows the CPUs and where each GPU hangs, but no links.
 *
 * Depth is shown by indentation, and an only child follows its parent after a +. */
#pragma once

#include "lib/hwfiles/wiring_reader.h"

bool lstopo_text_read(struct wiring_reader *reader);
