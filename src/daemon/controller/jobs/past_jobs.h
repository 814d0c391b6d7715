/* The records of jobs that have left memory, for the few requests and dependencies that name one.
 *
 * Whoever finds one missing has it read, asks for all else that it will need, and then waits. All of that is at hand
 * when it is tried again, and stays for as long as there is work that may follow from it. So each is read once,
 * however many jobs or requests want it together. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"
#include "lib/store/lookup.h"

enum past_part { PAST_RECORDS, PAST_SPEC };

struct past_job {
    const struct error *failure; /* NULL if it could be read */
    struct job_records records;  /* for PAST_RECORDS: as store_read_jobs() gives them */
    bool have_all_completed;
    const JobSpec *spec; /* for PAST_SPEC; NULL if there is no such job */
};

struct past_jobs *past_jobs_new(void);
void past_jobs_free(struct past_jobs *past_jobs);

/* For an id that is not in memory. NULL if it is being read. It lasts until the next sweep. */
const struct past_job *past_job_find(struct controller *controller, uint32_t id, enum past_part part);
/* For a stage of a request. NULL if it must return false, either to wait or with the error. */
const struct past_job *past_job_find_for(const struct call *call, uint32_t id, enum past_part part);

/* These two wait for all that has been asked for so far. The first returns false, as call_await_read() does. */
bool past_jobs_await(const struct call *call);
void past_jobs_review_after(struct controller *controller, const struct job *job);
bool past_jobs_keep_jobs_waiting(const struct controller *controller);

/* Saves a read of one task of an array that is at hand. */
void past_job_keep_task(struct controller *controller, const Job *task);
/* For a job whose spec is at hand, and is being replaced in the open batch. It is copied. */
void past_job_replace_spec(struct controller *controller, uint32_t id, const JobSpec *spec);

/* Drops some of what nobody waits for, and returns whether more can go. Call when no review or request is due. */
bool past_jobs_sweep(struct controller *controller);
