/* step_bcast: srun --bcast, which copies the program to the step's nodes so that the tasks run the copy. */
#pragma once

#include "cmd/srun/step_parts.h"

/* Points the part's launch at the copy, and at its libraries if those go too. */
bool step_bcast(const char *state, const struct step_part *part, const char *program, struct error *err);
