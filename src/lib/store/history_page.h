/* Choosing the jobs for one page of the history, by the columns that have an index and without reading their records.
 *
 * A page is a span of ids, and each begins where the last one ended. So whatever becomes of a job between pages, it
 * belongs to exactly one. The work for a page is bounded, but for one look through the index of ends wherever the jobs
 * that had not ended by `since` are few and far between. */
#pragma once

#include "lib/model/job.h"
#include "lib/store/db/db.h"

/* The `last_id` of the last page. */
#define NO_LATER_PAGE UINT32_MAX

/* Set `first_id` and zero the rest. */
struct history_page {
    uint32_t first_id, last_id;
    struct numbers ids; /* in order: those in the span that may be wanted */
};

void history_page_done(struct history_page *page);
/* It goes by the filter's jobs and users. The caller checks the query. */
void history_page_choose(struct history_page *page, struct query *query, struct db *db, const JobFilter *filter,
                         int64_t since);
/* Makes it end at that id, if it goes further. */
void history_page_cut(struct history_page *page, uint32_t last_id);

/* Appends "(1,2,3)". A list has no fixed length, so it goes into a statement's text. Only numbers do. */
void sql_add_list(struct buf *sql, const uint32_t *numbers, size_t count);
