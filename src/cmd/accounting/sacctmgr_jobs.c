#include "cmd/accounting/sacctmgr_jobs.h"

#include <unistd.h>

#include "cmd/common/filters.h"
#include "lib/base/dates.h"
#include "lib/policy/sacctmgr/spelling.h"

struct job_search {
    struct filter_options filter;
    const char *start, *end;
    int64_t since, until;
    struct numbers named; /* in order */
    struct numbers *ids;
    struct buf *lines;
};

static void job_search_done(struct job_search *search)
{
    numbers_done(&search->named);
}

static const char **text_for(struct job_search *search, const char *key)
{
    if (spelling_matches("J[obID],Name", key))
        return &search->filter.jobs;
    if (spelling_matches("U[sers]", key))
        return &search->filter.users;
    if (spelling_matches("W[CKeys]", key))
        return &search->filter.wckeys;
    if (spelling_matches("S[tartTime]", key))
        return &search->start;
    return spelling_matches("E[ndTime]", key) ? &search->end : NULL;
}

static bool read_search(struct client *client, const AccountChange *change, struct job_search *search,
                        struct error *err)
{
    SCOPED(words, names);
    int64_t now = clock_wall_ms() / 1000;
    for (size_t i = 0; i < change->n_where; i++) {
        const Setting *where = change->where[i];
        const char **text = text_for(search, where->key);
        if (text)
            *text = *text ? arena_printf(&client->arena, "%s,%s", *text, where->value) : where->value;
        else if (!spelling_matches("C[lusters]", where->key))
            return FAIL(err, "Unknown condition: %s=%s", where->key, where->value);
        else if (!client_check_cluster(client, where->value, err))
            return false;
    }
    text_split(&client->arena, text_or(search->filter.jobs, ""), ",", &names);
    VEC_EACH (name, &names) {
        uint32_t id;
        if (!parse_u32(*name, &id))
            return FAIL(err, "Unknown condition: JobID=%s", *name);
        VEC_PUSH(&search->named, id);
    }
    numbers_sort_unique(&search->named);
    if (!change->n_set || (!names.count && !*text_or(search->filter.wckeys, "")))
        return FAIL(err, "Write: modify job where JobID=ID set Comment=TEXT, or where WCKey=OLD set NewWCKey=NEW");
    if (!names.count && !search->filter.users && geteuid() != 0)
        search->filter.me = true;
    return read_past_time(search->start, now, &search->since, err) &&
           read_end_time(search->end, now, search->since, &search->until, err);
}

/* An array's id stands only for the task that has it. */
static void take_page(void *context, const struct job_listing *page)
{
    struct job_search *search = context;
    VEC_EACH (info, &page->jobs) {
        const Job *job = (*info)->job;
        if ((search->named.count && !numbers_has(&search->named, job->id)) || job->start_time < search->since)
            continue;
        if (search->until && (!job->end_time || job->end_time >= search->until))
            continue;
        VEC_PUSH(search->ids, job->id);
        buf_printf(search->lines, "  %u submitted at ", job->id);
        format_date(search->lines, job->submit_time, "Unknown");
        buf_puts(search->lines, "\n");
    }
}

bool sacctmgr_find_jobs(struct client *client, const AccountChange *change, struct numbers *ids, struct buf *lines,
                        struct error *err)
{
    SCOPED(job_search, search);
    ListHistory request = LIST_HISTORY__INIT;
    JobFilter filter;
    search = (struct job_search){.ids = ids, .lines = lines};
    if (!read_search(client, change, &search, err) || !filter_build(&client->arena, &search.filter, &filter, err))
        return false;
    request.filter = &filter;
    request.since = search.since;
    bool is_by_id = !search.filter.users && !search.filter.wckeys && !search.start && !search.end;
    if (!client_visit_pages(client, MESSAGE(LIST_HISTORY, list_history, &request), take_page, &search, err) &&
        (client->lost || !is_by_id))
        return false;
    for (size_t i = 0; is_by_id && i < search.named.count; i++)
        VEC_PUSH(ids, search.named.items[i]);
    numbers_sort_unique(ids);
    return true;
}
