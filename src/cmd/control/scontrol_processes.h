/* scontrol_processes: `listpids`, `liststeps`, `listjobs` and `pidinfo`, which are about this machine.
 *
 * They ask its supervisors, and so work while the controller and the agent are away. A supervisor answers only root and
 * its job's owner, so anyone else sees only their own jobs. */
#pragma once

#include "cmd/control/scontrol_context.h"

struct local_jobs {
    const Processes **items; /* in order of id */
    size_t count, capacity;
};

void local_jobs_done(struct local_jobs *jobs);
/* `node` is NULL for that of the enclosing job, or else all that this machine runs. False, having said why, if a
 * supervisor does not answer; the others are still listed. */
bool local_jobs_find(struct scontrol *scontrol, const char *node, struct local_jobs *jobs);

int scontrol_list_pids(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_list_steps(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_list_jobs(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_pid_info(struct scontrol *scontrol, const char *const *words, size_t count);
