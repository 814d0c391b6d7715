/* task_ends: which tasks of one part of a step have ended and how, and what srun says of that, in Slurm's words.
 *
 * Failures that are alike are kept back, so that one line can tell of several on a node. Ranks count within the part,
 * and `node` is a place in its list of nodes. */
#pragma once

#include "lib/base/vec.h"
#include "lib/wire/message.pb-c.h"

struct task_ends {
    const Step *step;                    /* borrowed */
    struct untold_failures *untold;      /* for each node */
    struct numbers exited, exited_badly; /* ranks */
};

struct task_ends task_ends_make(const Step *step);
void task_ends_done(struct task_ends *ends);

void task_ends_note_exit(struct task_ends *ends, const TaskExit *exit);
/* Keeps a failure to be told. Those of its node that are unlike it are told now. */
void task_ends_keep_failure(struct task_ends *ends, size_t node, const TaskExit *exit);
void task_ends_tell_failures(struct task_ends *ends, size_t node);
/* Which ranks are running, have exited, and have exited abnormally. */
void task_ends_tell_states(struct task_ends *ends);
