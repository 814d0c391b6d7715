/* srun_options: srun's command line and variables, as one component for each part of its step.
 *
 * A ":" begins the next part, and --het-group repeats one for each component of the job that it lists. Inside a
 * heterogeneous job, a part takes its defaults from the variables of its own component. */
#pragma once

#include "cmd/submit/components.h"

/* Returns the parser that has a complaint, or NULL. The components are then in the order of their groups, and each has
 * a command unless the last had none. */
const struct parser *srun_options_read(struct components *components, const char *const *words, size_t count);
