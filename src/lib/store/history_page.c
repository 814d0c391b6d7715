#include "lib/store/history_page.h"

enum {
    PAGE_JOBS = 256,
    /* A walk that finds fewer among a page of jobs is followed by a leap. */
    SPARSE = PAGE_JOBS / 16,
    /* For more, one walk through everyone's jobs costs less than one for each. */
    MAX_USERS_WALKED = 16,
};

void history_page_done(struct history_page *page)
{
    numbers_done(&page->ids);
}

void sql_add_list(struct buf *sql, const uint32_t *numbers, size_t count)
{
    buf_puts(sql, count ? "(" : "(NULL");
    for (size_t i = 0; i < count; i++) {
        buf_puts(sql, i ? "," : "");
        buf_number(sql, numbers[i]);
    }
    buf_puts(sql, ")");
}

void history_page_cut(struct history_page *page, uint32_t last_id)
{
    page->last_id = MIN(page->last_id, last_id);
    while (page->ids.count && page->ids.items[page->ids.count - 1] > page->last_id)
        page->ids.count--;
}

/* Takes the rows of a query that gives the first PAGE_JOBS of something, in order of id. If there may be more, the page
 * ends with the last of them. */
static void take_ids(struct history_page *page, struct query *rows, int64_t since)
{
    for (size_t count = 1; query_next(rows); count++) {
        uint32_t id = (uint32_t)query_number(rows, "id");
        if (!since || query_number(rows, "end_time") >= since)
            VEC_PUSH(&page->ids, id);
        if (count == PAGE_JOBS)
            page->last_id = MIN(page->last_id, id);
    }
}

static void put_in_order(struct history_page *page)
{
    numbers_sort_unique(&page->ids);
    history_page_cut(page, page->ids.count > PAGE_JOBS ? page->ids.items[PAGE_JOBS - 1] : NO_LATER_PAGE);
}

/* Arrays do not overlap, so the order of their index is also that of the tasks' ids. */
static void choose_named(struct history_page *page, struct query *query, struct db *db, const JobFilter *filter)
{
    SCOPED(numbers, named);
    SCOPED(buf, sql);
    bool names_wholes = false;
    for (size_t i = 0; i < filter->n_jobs; i++) {
        names_wholes |= filter->jobs[i]->whole_het == CHOICE__YES;
        VEC_PUSH(&named, filter->jobs[i]->id);
        if (filter->jobs[i]->id >= page->first_id)
            VEC_PUSH(&page->ids, filter->jobs[i]->id);
    }
    buf_puts(&sql, "SELECT id FROM jobs WHERE array_id IS NOT NULL AND array_id IN ");
    if (names_wholes)
        buf_puts(&sql, "(SELECT array_id FROM jobs WHERE id IN ");
    sql_add_list(&sql, named.items, named.count);
    buf_puts(&sql, names_wholes ? ")" : "");
    buf_puts(&sql, " AND id >= :first_id ORDER BY array_id, id LIMIT :count");
    query_begin_once(query, db, sql.data,
                     DB_VALUES(db_number("first_id", page->first_id), db_number("count", PAGE_JOBS)));
    take_ids(page, query, 0);
}

static void walk(struct history_page *page, struct query *query, struct db *db, const JobFilter *filter, int64_t since)
{
    if (!filter->n_uids || filter->n_uids > MAX_USERS_WALKED) {
        query_begin(query, db, "SELECT id, end_time FROM jobs WHERE id >= :first_id ORDER BY id LIMIT :count",
                    DB_VALUES(db_number("first_id", page->first_id), db_number("count", PAGE_JOBS)));
        take_ids(page, query, since);
        return;
    }
    for (size_t i = 0; i < filter->n_uids; i++) {
        query_begin(query, db,
                    "SELECT id, end_time FROM jobs WHERE uid = :uid AND id >= :first_id ORDER BY id LIMIT :count",
                    DB_VALUES(db_number("uid", filter->uids[i]), db_number("first_id", page->first_id),
                              db_number("count", PAGE_JOBS)));
        take_ids(page, query, since);
    }
}

/* Lengthens the page over the jobs that ended too long ago. The pluses have the index of ends used. */
static void leap(struct history_page *page, struct query *query, struct db *db, int64_t since)
{
    query_begin(
        query, db, "SELECT id FROM jobs WHERE end_time >= :since AND +id > :last_id ORDER BY +id LIMIT :count",
        DB_VALUES(db_number("since", since), db_number("last_id", page->last_id), db_number("count", PAGE_JOBS)));
    page->last_id = NO_LATER_PAGE;
    take_ids(page, query, 0);
}

void history_page_choose(struct history_page *page, struct query *query, struct db *db, const JobFilter *filter,
                         int64_t since)
{
    page->last_id = NO_LATER_PAGE;
    if (filter->n_jobs)
        choose_named(page, query, db, filter);
    else
        walk(page, query, db, filter, since);
    put_in_order(page);
    if (!filter->n_jobs && page->last_id != NO_LATER_PAGE && page->ids.count < SPARSE)
        leap(page, query, db, since);
}
