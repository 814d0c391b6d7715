/* The environment that all of a job's programs start from: a login shell's if that was asked for, then what was
 * inherited, then the job's own variables. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin environment_plugin;

/* DISPLAY and XAUTHORITY, if the job has a display. */
void environment_of_display(struct env *env, const struct job_display *display);
