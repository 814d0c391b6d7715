/* Reading the past: jobs with their steps, what purged jobs used, and the nodes' outages and capacities.
 *
 * It reads through one of the store's connections for the history, so one thread at a time may use each lane, beside
 * the commits and the look-ups. A damaged record does not fail a search: it is left out and counted, and the caller
 * must say so. Each function returns false only if the database cannot be read. */
#pragma once

#include "lib/store/kept.h"
#include "lib/store/store.h"

/* Set `store` and `lane`, and zero the rest. */
struct history {
    struct store *store;
    enum history_lane lane;
    struct numbers damaged_jobs; /* that have been left out, or lack a step; perhaps with repeats */
    size_t damaged_others;       /* records of any other kind that have been left out */
};

void history_done(struct history *history);
/* Between these two, every read sees the history as it stood at one moment. The second follows only a success. */
bool history_freeze(struct history *history, struct error *err);
void history_thaw(struct history *history);

/* The jobs that match the filter, and were in the queue or running at some time from `since` to `until`. A state in the
 * filter means that the job was in it at some time in that span. */
struct history_search {
    const JobFilter *filter; /* or NULL */
    int64_t since, until;
    uint32_t last_id; /* no later job is wanted; 0 for no limit */
    bool with_steps, with_earlier_attempts;
    bool one_for_each_job; /* of its attempts that match, only the last */
};

/* The records last until it returns. A spec is the same for as long as `spec_id` is; that is 0 for a purged job. */
typedef void history_visit(void *context, const JobInfo *info, int64_t spec_id);

/* Visits those on the page that begins at `*from_id`, in order of id and then of attempt. There may be none. Sets that
 * to where the next page begins, or to 0 after the last. A job is whole on one page, and is never on two. */
bool history_read_page(struct history *history, const struct history_search *search, uint32_t *from_id,
                       history_visit *visit, void *context, struct error *err);
/* The highest id of any job; 0 if there is none. */
bool history_find_last_id(struct history *history, uint32_t *id, struct error *err);
/* The id of the user's last job or array; 0 if there is none. */
bool history_find_latest(struct history *history, uint32_t uid, uint32_t *id, struct error *err);

/* The same for purged jobs, where `*place` is 0 at first and at the end. They are in no order, and some may be from
 * outside the span. A purged job has no id or state to match a filter by. */
bool history_read_purged_page(struct history *history, const struct history_search *search, int64_t *place,
                              history_visit *visit, void *context, struct error *err);

/* It changes whenever a job has become a purged one. */
struct purge_mark {
    int64_t id, end_time;
};

bool history_read_purge_mark(struct history *history, struct purge_mark *mark, struct error *err);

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

/* What was kept of a job, and whose the job is. The text is empty if there is no such job, or nothing was kept. */
struct kept_text {
    uint32_t uid;
    ProtobufCBinaryData text;
};

bool history_read_kept(struct history *history, uint32_t id, enum kept_part part, struct arena *arena,
                       struct kept_text *kept, struct error *err);
/* The next few of sacctmgr's changes after that id, in order. One that is damaged is left out. */
bool history_read_transactions(struct history *history, uint32_t after, struct arena *arena, Transactions *page,
                               struct error *err);
