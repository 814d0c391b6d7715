/* The jobs in memory, by id: those that wait or run, and those that ended less than MinJobAge ago.
 *
 * Older jobs are only in the store. Finding a job costs the logarithm of the number of submissions. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* The stored script and environment of a submission that has left memory. */
struct spent_payload {
    uint32_t id;
    size_t size;
};

typedef bool submission_test(const struct submission *submission, void *context);

struct job_table *job_table_new(void);
/* The scheduler must have been taken down. */
void job_table_free(struct controller *controller);

/* ---- Finding jobs ---- */

/* NULL if it is not in memory. */
struct job *job_find(const struct controller *controller, uint32_t id);
/* Appends up to `most` jobs, from that id on, in order of id. */
void jobs_from(const struct controller *controller, uint32_t id, size_t most, struct job_set *jobs);
void jobs_all(const struct controller *controller, struct job_set *jobs);
/* Appends the jobs that the reference names. */
void jobs_named(const struct controller *controller, const JobRef *ref, struct job_set *jobs);
/* Appends those that the filter names, or all if it names none. Its other conditions are not applied. */
void jobs_named_or_all(const struct controller *controller, const JobFilter *filter, struct job_set *jobs);
/* The newest submission for which `matches` is true, or NULL. */
struct submission *submission_find_newest(const struct controller *controller, submission_test *matches, void *context);
size_t jobs_in_memory(const struct controller *controller);
/* Those that wait or have processes. */
size_t jobs_unfinished(const struct controller *controller);
/* The highest id that has ever been given out. */
uint32_t jobs_last_id(const struct controller *controller);

/* ---- Adding jobs ---- */

/* Notes that ids up to this one have been given out. */
void jobs_use_ids(struct controller *controller, uint32_t last);
/* Its jobs have no record or spec yet. */
struct submission *submission_add(struct controller *controller, uint32_t id, uint32_t count);
/* Has it stored, and keeps a copy until it is. */
void submission_set_payload(struct controller *controller, struct submission *submission, const Payload *payload);
/* For each payload in the store, once the jobs have been loaded. */
void jobs_load_payload(struct controller *controller, uint32_t id, size_t size);
/* False if the store cannot be read. `*payload` is NULL if the submission has none. */
bool submission_read_payload(struct controller *controller, const struct submission *submission, struct arena *arena,
                             const Payload **payload, struct error *err);

/* ---- Storing them ---- */

/* Call after changing a job's record, to have it stored. */
void job_touch(struct controller *controller, struct job *job);
/* Adds the jobs that have been touched to the batch. */
void jobs_store(struct controller *controller);
/* Call as a commit begins, and once it is on disk. */
void jobs_seal(struct controller *controller);
void jobs_committed(struct controller *controller);

/* ---- Leaving memory ---- */

/* One of its jobs has finished, or waits again after that. These keep the count and the time of expiry. */
void submission_count_finished(struct controller *controller, struct submission *submission);
void submission_count_revived(struct controller *controller, struct submission *submission);
/* Forgets those whose time has come. Call only between commits, since the store must be able to answer for them. */
void jobs_expire(struct controller *controller);
/* The same for all that had finished before that time. False if some of those are not stored yet. */
bool jobs_expire_before(struct controller *controller, int64_t time);
/* When the next is due, or NEVER. */
int64_t jobs_next_expiry(const struct controller *controller);
bool jobs_have_spent_payloads(const struct controller *controller);
/* There must be one. */
struct spent_payload jobs_take_spent_payload(struct controller *controller);
