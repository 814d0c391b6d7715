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
/* The same, in order of id and from that id on. It may stop short after `most`. */
void jobs_named_from(const struct controller *controller, const JobRef *ref, uint32_t from, size_t most,
                     struct job_set *jobs);
/* Fills an empty set with those that the filter names, or with all if it names none, in order of id. Its other
 * conditions are not applied. */
void jobs_named_or_all(const struct controller *controller, const JobFilter *filter, struct job_set *jobs);
/* The same for up to `most` of them, from that id on. */
void jobs_named_or_all_from(const struct controller *controller, const JobFilter *filter, uint32_t from, size_t most,
                            struct job_set *jobs);
/* The user's newest, or the newest with that token if it is not 0; or NULL. */
struct submission *submission_find_newest(const struct controller *controller, uint32_t uid, uint64_t token);
size_t jobs_in_memory(const struct controller *controller);
/* Those that wait or have processes. */
size_t jobs_unfinished(const struct controller *controller);
/* The highest id that has ever been given out. */
uint32_t jobs_last_id(const struct controller *controller);

/* ---- Adding jobs ---- */

/* Notes that ids up to this one have been given out. */
void jobs_use_ids(struct controller *controller, uint32_t last);
/* It is in no table yet, and each of its jobs must be filled in. */
struct submission *submission_new(uint32_t id, uint32_t count);
/* Takes over the record, and one use of the spec. */
struct job *submission_fill(struct submission *submission, uint32_t index, Job *record, struct spec *spec);
/* Its first job must have been filled in. */
void submission_add(struct controller *controller, struct submission *submission);
/* For one that is in no table. Its memory is given back in stints. */
void submission_discard(struct controller *controller, struct submission *submission);
/* Has it stored, and keeps a copy until it is. */
void submission_set_payload(struct controller *controller, struct submission *submission, const Payload *payload);
/* For each payload in the store, once the jobs have been loaded. */
void jobs_load_payload(struct controller *controller, uint32_t id, size_t size);

/* ---- Storing them ---- */

/* Call after changing a job's record, to have it stored. */
void job_touch(struct controller *controller, struct job *job);
bool jobs_are_touched(const struct controller *controller);
/* Adds the jobs that have been touched to the batch. */
void jobs_store(struct controller *controller);
/* Call while a commit is under way, so that the next does not have many turns' changes to add at once. */
void jobs_store_if_many(struct controller *controller);
/* Call as a commit begins, and once it is on disk. */
void jobs_seal(struct controller *controller);
void jobs_committed(struct controller *controller);

/* ---- Leaving memory ---- */

/* Call when it has finished, and before it waits again after that. These keep its submission's counts and the time of
 * its expiry. MinJobAge counts from `since`, which a long epilog or a late report puts after the job's end. */
void job_count_finished(struct controller *controller, const struct job *job, int64_t since);
void job_count_revived(struct controller *controller, const struct job *job);
/* Forgets those whose time has come, for one stint. Call only between commits, since the store must be able to answer
 * for them. */
void jobs_expire(struct controller *controller);
/* Has the time come for all that had finished before that time. True once none of those is left. */
bool jobs_expire_before(struct controller *controller, int64_t time);
/* When the next is due, or NEVER. */
int64_t jobs_next_expiry(const struct controller *controller);
bool jobs_have_spent_payloads(const struct controller *controller);
/* There must be one. */
struct spent_payload jobs_take_spent_payload(struct controller *controller);
