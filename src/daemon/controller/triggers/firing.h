/* Matching what has happened with the triggers, and running their programs.
 *
 * Events are looked at within a second. But Slurm's manual has a program set its trigger again, and gives it 15 seconds
 * for that. So after a trigger has been used up, nodes' events are kept for that long before they are looked at. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Notes the nodes that the job has, since it may have lost them by the time that an event is looked at. Returns whether
 * they have changed. */
bool trigger_follow_job(Trigger *trigger, const struct job *job);
/* Call when the state has been loaded. */
void triggers_note_start(struct controller *controller);
/* Call in place of a start that was only the reload after a failed commit. */
void triggers_note_store_failure(struct controller *controller);
/* Returns when to look again. */
int64_t triggers_fire(struct controller *controller);
/* An array's id is also that of its first task. For a trigger it stands for the array, until all its tasks end. */
bool trigger_awaits_array(const struct job *job);
