/* What ResumeProgram finds in SLURM_RESUME_FILE: the nodes that it is to wake, and the jobs that wait for them. */
#pragma once

#include "daemon/controller/core/context.h"

/* `nodes` has ascending indexes, and `list` is the same as a host list. */
void resume_file_format(const struct controller *controller, const struct numbers *nodes, const char *list,
                        struct buf *out);
