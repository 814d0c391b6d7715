/* multi_prog: the file of srun --multi-prog. Each line is a list of ranks, or *, and a command. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/wire/message.pb-c.h"

/* The commands of a --multi-prog file. */
bool multi_prog_read(struct arena *arena, const struct words *operands, StepLaunch *launch, struct error *err);
