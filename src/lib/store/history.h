/* Reading the past: jobs with their steps, what purged jobs used, and the nodes' outages and capacities.
 *
 * It reads through the store's connection for the history, so one thread at a time may use it, beside the event loop
 * and the commits. A damaged record does not fail a search: it is left out and counted, and the caller must say so.
 * Each function returns false only if the database cannot be read. */
#pragma once

#include "lib/store/store.h"

/* Set `store` and zero the rest. */
struct history {
    struct store *store;
    struct numbers damaged_jobs; /* that have been left out, or lack a step; perhaps with repeats */
    size_t damaged_others;       /* records of any other kind that have been left out */
    bool holds_snapshot;
};

void history_done(struct history *history);
/* From now on, every search sees the history as it stands at this moment, so that a purge between two of them does not
 * have a job counted twice or not at all. */
bool history_freeze(struct history *history, struct error *err);

/* The jobs that match the filter, and were in the queue or running at some time from `since` to `until`. A state in the
 * filter means that the job was in it at some time in that span. */
struct history_search {
    const JobFilter *filter; /* or NULL */
    int64_t since, until;
    bool with_steps, with_earlier_attempts;
};

/* The records last until it returns. A spec is the same for as long as `spec_id` is; that is 0 for a purged job. */
typedef void history_visit(void *context, const JobInfo *info, int64_t spec_id);

/* In order of id, and then of attempt. */
bool history_each_job(struct history *history, const struct history_search *search, history_visit *visit, void *context,
                      struct error *err);
/* In no order, and perhaps with some from outside the span. A purged job has no id or state to match a filter by. */
bool history_each_purged_job(struct history *history, const struct history_search *search, history_visit *visit,
                             void *context, struct error *err);

/* Records in an arena. */
struct history_records {
    void **items;
    size_t count, capacity;
};

void history_records_done(struct history_records *records);

/* These two append those that had not ended by `since` and began before `until`. Outages are in order of node and time.
 */
bool history_read_outages(struct history *history, int64_t since, int64_t until, struct arena *arena,
                          struct history_records *outages, struct error *err);
bool history_read_capacities(struct history *history, int64_t since, int64_t until, struct arena *arena,
                             struct history_records *capacities, struct error *err);

/* When the oldest job on record was submitted, be it purged or not; NEVER if there is none. */
bool history_read_beginning(struct history *history, int64_t *time, struct error *err);
