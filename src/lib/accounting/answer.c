#include "lib/accounting/answer.h"

#include "lib/accounting/usage.h"
#include "lib/base/ranges.h"
#include "lib/store/history.h"
#include "lib/wire/channel.h"
#include "lib/wire/job_list.h"

enum { MAX_IDS_NAMED = 100 };

/* The asker's command prints it on standard error. It must come before the answer's last frame. */
static void warn_of_damage(struct history *history, struct buf *frames)
{
    SCOPED(buf, lines);
    struct numbers *ids = &history->damaged_jobs;
    numbers_sort_unique(ids);
    if (ids->count) {
        buf_printf(&lines, "damaged records are left out, of %s ", ids->count == 1 ? "job" : "jobs");
        ranges_format(&lines, ids->items, MIN(ids->count, MAX_IDS_NAMED));
        if (ids->count > MAX_IDS_NAMED)
            buf_printf(&lines, " and %zu more", ids->count - MAX_IDS_NAMED);
        buf_puts(&lines, "\n");
    }
    if (history->damaged_others)
        buf_printf(&lines, "damaged records are left out, of purged jobs or of nodes: %zu of them\n",
                   history->damaged_others);
    if (!lines.size)
        return;
    Said said = SAID__INIT;
    said.lines = lines.data;
    said.is_error = true;
    frame_put(frames, MESSAGE(SAID, said, &said));
}

static void list_job(void *list, const JobInfo *info, int64_t spec_id)
{
    job_list_add(list, info->job, info->spec, spec_id, info->steps, info->n_steps);
}

static bool answer_jobs(struct history *history, const ListHistory *request, const char *cluster, struct buf *frames,
                        struct error *err)
{
    SCOPED(job_list, list);
    list = (struct job_list){
        .frames = frames, .cluster = cluster, .reader = request->reader, .reads_all = request->reads_all};
    struct history_search search = {
        .filter = request->filter,
        .since = request->since,
        .until = request->until ? request->until : NEVER, /* and not now, since the clock may have been set back */
        .with_steps = request->steps,
        .with_earlier_attempts = request->all_attempts,
    };
    if (!history_each_job(history, &search, list_job, &list, err))
        return false;
    warn_of_damage(history, frames);
    job_list_end(&list);
    return true;
}

static void add_job(void *sums, const JobInfo *info, UNUSED int64_t spec_id)
{
    usage_sums_add(sums, info->job, info->spec);
}

static bool answer_with_sums(struct history *history, const ListUsage *request, struct usage_sums *sums, int64_t now,
                             struct buf *frames, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(history_records, outages);
    SCOPED(history_records, capacities);
    assert(request->n_cuts >= 2);
    struct history_search search = {
        .filter = request->filter,
        .since = request->cuts[0],
        .until = request->cuts[request->n_cuts - 1],
        .with_earlier_attempts = true,
    };
    int64_t began;
    if (!history_freeze(history, err) || !history_read_beginning(history, &began, err))
        return false;
    if (!history_each_job(history, &search, add_job, sums, err))
        return false;
    if (!history_each_purged_job(history, &search, add_job, sums, err))
        return false;
    if (request->outages && !history_read_outages(history, search.since, search.until, &arena, &outages, err))
        return false;
    if (request->capacities && !history_read_capacities(history, search.since, search.until, &arena, &capacities, err))
        return false;

    UsageTable table = USAGE_TABLE__INIT;
    usage_sums_list(sums, &table);
    table.began = began == NEVER ? now : began;
    RECORD_BORROW(&table, outages, &outages);
    RECORD_BORROW(&table, capacities, &capacities);
    /* A site may keep its nodes' history for its operators, and only who may see that can ask for outages. */
    for (size_t i = 0; !request->outages && i < table.n_capacities; i++)
        table.capacities[i]->node = "";
    warn_of_damage(history, frames);
    frame_put(frames, MESSAGE(USAGE_TABLE, usage_table, &table));
    return true;
}

static bool answer_usage(struct history *history, const ListUsage *request, int64_t now, struct buf *frames,
                         struct error *err)
{
    struct usage_sums *sums = usage_sums_new(request, now);
    bool ok = answer_with_sums(history, request, sums, now, frames, err);
    usage_sums_free(sums);
    return ok;
}

void accounting_answer(struct store *store, const Message *question, const char *cluster, int64_t now,
                       struct buf *frames)
{
    SCOPED(history, history);
    struct error err;
    bool ok;
    history.store = store;
    if (question->body_case == MESSAGE__BODY_LIST_USAGE) {
        ok = answer_usage(&history, question->list_usage, now, frames, &err);
    } else {
        assert(question->body_case == MESSAGE__BODY_LIST_HISTORY);
        ok = answer_jobs(&history, question->list_history, cluster, frames, &err);
    }
    if (!ok)
        frame_put_failure(frames, &err);
}
