/* Reading a cluster that Slurm runs, through its own read-only commands. */
#pragma once

#include "lib/explain/slurm/slurm.h"

/* From the files in `folder`, whatever their names, or from the live cluster if that is NULL. */
bool slurm_fetch(const char *folder, struct slurm_view *view, struct error *err);
