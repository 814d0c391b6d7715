/* Making and clearing away a job's private folders and its mount namespace, with the site's scripts for that.
 *
 * All of this may take long. It is done by the process of the Prolog, after that, and by the process of the Epilog,
 * before that; in between, the supervisor holds the namespace by a descriptor. If the supervisor is killed, the agent
 * has the folders removed. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/env.h"

/* Whose fault it is that a job could not be prepared. */
enum blame { BLAME_SCRIPT, BLAME_NODE, BLAME_JOB };

/* `env` is for the scripts. `*fd` is set to the namespace, or to -1 if the job is to have none. After a failure there
 * may be folders to remove. */
bool job_namespace_make(const struct run *run, struct env *env, int *fd, enum blame *blame, struct error *err);
/* Runs CloneNSEpilog, if there is one and `fd` is not -1. */
bool job_namespace_run_epilog(const struct run *run, struct env *env, int fd, struct error *err);
bool job_namespace_remove_folders(const struct run *run, struct error *err);

/* Whether the node could make such a namespace now. No script is run, and nothing is left. `space` may be NULL. */
bool job_namespace_try(const struct local_node *node, const JobNamespace *space);
