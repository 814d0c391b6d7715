/* MAGNETIC reservations, which take jobs that do not name them.
 *
 * Such a job waits under its own shapes and, ahead of those, under one for each reservation that would take it now and
 * hold it to its end. If it starts under one of them, its spec names that reservation until the run is over. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Call once the spec has its own shapes. */
void spec_find_magnets(struct controller *controller, struct spec *spec);
/* In place of sched_enqueue(). Brings `wake` forward to when another choice of them is due. */
void job_enqueue_with_magnets(struct controller *controller, struct job *job, int64_t *wake);
/* Call these once a job's start has been recorded, and once it waits again. They may replace its spec. */
void job_note_magnet(struct controller *controller, struct job *job);
void job_forget_magnet(struct controller *controller, struct job *job);
