/* detect: `berth detect`: the slurm.conf and gres.conf lines for a machine, from its hardware. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* `file` is NULL for this machine. False if the hardware cannot be read. */
bool detect_format(struct buf *out, const char *file, const char *name, struct error *err);
