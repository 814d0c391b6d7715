/* wiring_file: reads a file that tells a machine's wiring, for an emulated node, the simulator or the doctor.
 *
 * It is the saved or pasted output of `nvidia-smi topo -m`, `rocm-smi --showtopo` or `lstopo`. A file that is cut off
 * or contradicts itself is refused whole, since half a machine would place jobs wrongly without a word. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/model/hardware.pb-c.h"

/* Tells the format from the content. Returns a heap record; or NULL, with the line at fault or 0. */
Hardware *wiring_file_read(const char *path, unsigned *line, struct error *err);
