/* Keeping Podman without root in its job's mount namespace.
 *
 * All of a user's Podman commands on a machine join the user and mount namespaces of the first, which may be another
 * job's, and would then see that job's /tmp. So in a job that has private folders, each command joins only that user
 * namespace, and is told that it is set up, as a command under `podman unshare` is. */
#pragma once

#include "lib/base/env.h"
#include "lib/base/error.h"

/* Notes it in the runtime's environment, which the process that ends the container gets too. */
void podman_mounts_keep(struct env *env);
/* For a child that is about to exec Podman with that environment. Does nothing unless it has the note. */
bool podman_mounts_enter(const char *podman, struct env *env, struct error *err);
