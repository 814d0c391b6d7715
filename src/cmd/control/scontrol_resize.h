/* scontrol_resize: the scripts by which a job that has shrunk itself brings its shell's variables up to date. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* Does nothing unless the filter names the job that the command runs in. Returns the exit status. */
int scontrol_write_resize_scripts(struct scontrol *scontrol, JobFilter *filter);
