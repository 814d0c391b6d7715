/* Joining the job's mount namespace, if it has one. The user can change what is in its /tmp, so this is the last thing
 * that is done as root. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin mount_namespace_plugin;

/* For a process that stays root. It keeps the descriptor, which its own children need. */
bool mount_namespace_enter(const struct spawn_job *job, struct error *err);
