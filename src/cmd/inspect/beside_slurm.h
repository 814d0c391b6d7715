/* Reading a cluster that Slurm runs, through its own read-only commands. */
#pragma once

#include "lib/explain/slurm/slurm.h"

/* From the files in `directory`, whatever their names, or from the live cluster if that is NULL. */
bool slurm_fetch(const char *dir, struct slurm_view *view, struct error *err);
