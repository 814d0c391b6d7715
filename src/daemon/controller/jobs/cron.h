/* Jobs that recur, as the entries of a crontab do.
 *
 * Such a job keeps its id. After each run it waits again, as a requeued one does, until its next time. scrontab submits
 * all of a table's jobs and then the table, so a job starts only while a stored table has it. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* How long a job of scrontab's waits for its table before it is cancelled. */
enum { CRON_TABLE_WAIT_S = 120 };

/* The spec's first time after now. Its fields must have been checked. */
int64_t cron_next_start(const struct controller *controller, const JobSpec *spec);
/* Whether it will wait again once its run is over, and still would if it failed. */
bool job_recurs(const Job *record);
/* For a waiting job: whether it is one of scrontab's that no table has. It may not start. */
bool job_lacks_crontab(const struct job *job);
