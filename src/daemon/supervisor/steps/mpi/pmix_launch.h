/* Starting a step's berth-pmix on this node, and talking to it.
 *
 * berth-pmix takes far longer to start than a step does. So the supervisor listens on a port, tells the tasks of that,
 * and starts the server only when one of them calls. The server is the user's process, and is in the job's `extern`
 * cgroup, so that it is not killed with the tasks before it has removed its files. */
#pragma once

#include "daemon/supervisor/spawn/job_spawn.h"
#include "daemon/supervisor/steps/mpi/server_hooks.h"

struct pmix_launch;

/* NULL if no port can be had. `step_node` is this node's index in the step, which is borrowed. */
struct pmix_launch *pmix_launch_new(const struct job_spawner *spawner, struct confine *confine, const Step *step,
                                    size_t step_node, struct mpi_server_hooks hooks);
/* The server exits when it finds that it has been hung up on. */
void pmix_launch_free(struct pmix_launch *pmix);

/* Those by which a task finds the server. */
void pmix_launch_set_variables(const struct pmix_launch *pmix, const char *node, uint32_t rank, struct env *env);
void pmix_launch_watch(struct pmix_launch *pmix, struct poller *poller);
/* Acts on what the server has said so far. */
void pmix_launch_catch_up(struct pmix_launch *pmix);
/* For the server. It is kept if that has yet to start. */
void pmix_launch_pass(struct pmix_launch *pmix, const Exchange *exchange);
/* The step is being stopped, so the server's end is no longer news. */
void pmix_launch_expect_end(struct pmix_launch *pmix);
