/* The batch script, which runs on a batch job's first node, and the TaskEpilog that follows it.
 *
 * Until the script's own program is running, its process reports any failure through a pipe. That tells a fault of the
 * node, after which the job should run elsewhere, from a fault of the job. */
#pragma once

#include "daemon/supervisor/procs/proc_tree.h"
#include "daemon/supervisor/spawn/job_spawn.h"

struct script_result {
    uint32_t status;
    const char *failure; /* why it could not start; or NULL */
    bool blames_node;    /* for that */
};

struct script;

/* False if the node's directory is mounted noexec. */
bool script_dir_allows_programs(const char *node_dir);

struct script *script_new(const struct run *run, const struct confine *confine, const struct job_spawner *spawner,
                          struct proc_group *group);
void script_free(struct script *script);

/* `notice` goes at the top of its standard error. False if the node cannot start it. */
bool script_start(struct script *script, const struct buf *notice, struct error *err);
/* Its process, until that has been reaped; or 0. */
pid_t script_pid(const struct script *script);
/* False if the child was neither the script nor its TaskEpilog. */
bool script_reap(struct script *script, const struct ended_child *child);
/* NULL until the script has been reaped. */
const struct script_result *script_result(const struct script *script);
/* Whether its TaskEpilog has ended too. */
bool script_is_over(const struct script *script);

/* Appends to the file of its standard error. A child of the supervisor's does that, as the user, and may hang. */
void script_append_note(const struct script *script, const struct buf *note);
