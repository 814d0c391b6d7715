#include "lib/accounting/answer.h"

#include "lib/accounting/usage.h"
#include "lib/base/ranges.h"
#include "lib/store/history.h"
#include "lib/wire/channel.h"
#include "lib/wire/job_list.h"

enum { MAX_IDS_NAMED = 100 };
/* A page that is sent has so many jobs, unless they are rare. The asker's next request is then not too soon for its
 * share, nor this answer too late for its patience. */
enum { PAGE_JOBS = 200, PAGE_TURNS = 64 };

enum stage { STAGE_NEW, STAGE_JOBS, STAGE_PURGED_JOBS, STAGE_TOTALS, STAGE_OVER };

struct accounting_answer {
    Message *question;
    char *cluster;
    int64_t now;
    struct history history;
    enum stage stage;
    uint32_t from_id;

    /* For a list. */
    struct job_list list;
    size_t listed, turns;

    /* For sums. */
    struct usage_sums *sums;
    struct purge_mark mark; /* when they were begun */
    int64_t purged_place;
};

struct accounting_answer *accounting_answer_new(const Message *question, const char *cluster, int64_t now)
{
    bool reads_kept = question->body_case == MESSAGE__BODY_READ_KEPT;
    assert(question->body_case == MESSAGE__BODY_LIST_HISTORY || question->body_case == MESSAGE__BODY_LIST_USAGE ||
           question->body_case == MESSAGE__BODY_LIST_TRANSACTIONS || reads_kept);
    struct accounting_answer *answer = xcalloc(1, sizeof(*answer));
    *answer = (struct accounting_answer){.question = record_clone(question), .cluster = xstrdup(cluster), .now = now};
    const ListHistory *request = question->body_case == MESSAGE__BODY_LIST_HISTORY ? question->list_history : NULL;
    bool names_jobs = request && (request->latest || (request->filter && request->filter->n_jobs));
    answer->history.lane = names_jobs || reads_kept ? LANE_OF_NAMED_JOBS : LANE_OF_SEARCHES;
    return answer;
}

void accounting_answer_free(struct accounting_answer *answer)
{
    if (!answer)
        return;
    usage_sums_free(answer->sums);
    job_list_done(&answer->list);
    history_done(&answer->history);
    record_free(answer->question);
    free(answer->cluster);
    free(answer);
}

enum history_lane accounting_answer_lane(const struct accounting_answer *answer)
{
    return answer->history.lane;
}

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

/* ---- Lists ---- */

static void list_job(void *context, const JobInfo *info, int64_t spec_id)
{
    struct accounting_answer *answer = context;
    job_list_add(&answer->list, info->job, info->spec, spec_id, info->steps, info->n_steps);
    answer->listed++;
}

static bool begin_list(struct accounting_answer *answer, struct error *err)
{
    const ListHistory *request = answer->question->list_history;
    answer->list =
        (struct job_list){.cluster = answer->cluster, .reader = request->reader, .reads_all = request->reads_all};
    answer->stage = STAGE_JOBS;
    answer->from_id = request->from_id;
    if (!request->latest || request->from_id || !request->filter || request->filter->n_uids != 1)
        return true;
    return history_find_latest(&answer->history, request->filter->uids[0], &answer->from_id, err);
}

/* Whether an earlier attempt of a job can match where its latest does not. */
static bool tells_attempts_apart(const ListHistory *request)
{
    return request->until || (request->filter && (request->filter->n_states || request->filter->n_nodes));
}

static bool advance_list(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    const ListHistory *request = answer->question->list_history;
    struct history_search search = {
        .filter = request->filter,
        .since = request->since,
        .until = request->until ? request->until : NEVER, /* and not now, since the clock may have been set back */
        .last_id = request->last_id,
        .with_steps = request->steps,
        .with_earlier_attempts = request->all_attempts || tells_attempts_apart(request),
        .one_for_each_job = !request->all_attempts,
    };
    if (answer->stage == STAGE_NEW && !begin_list(answer, err))
        return false;
    size_t size_before = frames->size;
    answer->list.frames = frames;
    if (!history_read_page(&answer->history, &search, &answer->from_id, list_job, answer, err))
        return false;
    answer->turns++;
    bool is_full = answer->listed >= PAGE_JOBS || frames->size > size_before || answer->turns == PAGE_TURNS;
    if (answer->from_id && !(request->paged && is_full))
        return true;
    if (answer->from_id && !search.last_id && !history_find_last_id(&answer->history, &search.last_id, err))
        return false;
    if (answer->from_id)
        job_list_mark(&answer->list, answer->from_id, 0, search.last_id);
    warn_of_damage(&answer->history, frames);
    job_list_end(&answer->list);
    answer->stage = STAGE_OVER;
    return true;
}

/* ---- Sums ---- */

static void add_job(void *sums, const JobInfo *info, UNUSED int64_t spec_id)
{
    usage_sums_add(sums, info->job, info->spec);
}

static void begin_sums(struct accounting_answer *answer, struct purge_mark mark)
{
    usage_sums_free(answer->sums);
    answer->sums = usage_sums_new(answer->question->list_usage, answer->now);
    answer->mark = mark;
    answer->stage = STAGE_JOBS;
    answer->from_id = 0;
    answer->purged_place = 0;
    answer->history.damaged_jobs.count = answer->history.damaged_others = 0;
}

/* The two share a table. */
static void part_outages(const ListUsage *request, struct history_records *outages,
                         struct history_records *reservations)
{
    size_t kept = 0;
    VEC_EACH (record, outages) {
        Outage *outage = *record;
        if (!outage->reservation && request->outages)
            outages->items[kept++] = outage;
        else if (outage->reservation && request->reservations && !outage->purged)
            VEC_PUSH(reservations, outage->reservation);
    }
    outages->count = kept;
}

static bool write_totals(struct accounting_answer *answer, const struct history_search *search, struct buf *frames,
                         struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(history_records, outages);
    SCOPED(history_records, capacities);
    SCOPED(history_records, reservations);
    const ListUsage *request = answer->question->list_usage;
    struct history *history = &answer->history;
    int64_t began;
    if (!history_read_beginning(history, &began, err))
        return false;
    if ((request->outages || request->reservations) &&
        !history_read_outages(history, search->since, search->until, &arena, &outages, err))
        return false;
    part_outages(request, &outages, &reservations);
    if (request->capacities &&
        !history_read_capacities(history, search->since, search->until, &arena, &capacities, err))
        return false;

    UsageTable table = USAGE_TABLE__INIT;
    usage_sums_list(answer->sums, &table);
    table.began = began == NEVER ? answer->now : began;
    RECORD_BORROW(&table, outages, &outages);
    RECORD_BORROW(&table, capacities, &capacities);
    RECORD_BORROW(&table, reservations, &reservations);
    /* A site may keep its nodes' history for its operators, and only who may see that can ask for outages. */
    for (size_t i = 0; !request->outages && i < table.n_capacities; i++)
        table.capacities[i]->node = "";
    warn_of_damage(history, frames);
    frame_put(frames, MESSAGE(USAGE_TABLE, usage_table, &table));
    return true;
}

static bool add_page(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    const ListUsage *request = answer->question->list_usage;
    assert(request->n_cuts >= 2);
    struct history_search search = {
        .filter = request->filter,
        .since = request->cuts[0],
        .until = request->cuts[request->n_cuts - 1],
        .with_earlier_attempts = true,
    };
    bool ok;
    if (answer->stage == STAGE_JOBS) {
        ok = history_read_page(&answer->history, &search, &answer->from_id, add_job, answer->sums, err);
        answer->stage = answer->from_id ? STAGE_JOBS : STAGE_PURGED_JOBS;
    } else if (answer->stage == STAGE_PURGED_JOBS) {
        ok = history_read_purged_page(&answer->history, &search, &answer->purged_place, add_job, answer->sums, err);
        answer->stage = answer->purged_place ? STAGE_PURGED_JOBS : STAGE_TOTALS;
    } else {
        ok = write_totals(answer, &search, frames, err);
        answer->stage = STAGE_OVER;
    }
    return ok;
}

/* Nothing tells which purged jobs have been counted already. So if a purge has come between two turns, the sums are
 * made again, and all in this turn, where no other can. */
static bool advance_sums(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    struct purge_mark mark;
    if (!history_read_purge_mark(&answer->history, &mark, err))
        return false;
    bool is_spoilt =
        answer->stage != STAGE_NEW && (mark.id != answer->mark.id || mark.end_time != answer->mark.end_time);
    if (answer->stage == STAGE_NEW || is_spoilt)
        begin_sums(answer, mark);
    bool ok = add_page(answer, frames, err);
    while (ok && is_spoilt && answer->stage != STAGE_OVER)
        ok = add_page(answer, frames, err);
    return ok;
}

/* ---- Scripts and environments ---- */

static bool write_kept(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    SCOPED(arena, arena);
    const ReadKept *request = answer->question->read_kept;
    enum kept_part part = request->environment ? KEPT_ENVIRONMENT : KEPT_SCRIPT;
    struct kept_text kept;
    if (!history_read_kept(&answer->history, request->job_id, part, &arena, &kept, err))
        return false;
    if (kept.text.len && !request->reads_all && kept.uid != request->reader)
        return REFUSE(err, ERR_ACCESS_DENIED, "the job belongs to someone else");
    warn_of_damage(&answer->history, frames);
    frame_put(frames, MESSAGE(SCRIPT, script, kept.text));
    answer->stage = STAGE_OVER;
    return true;
}

static bool write_transactions(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    SCOPED(arena, arena);
    Transactions page = TRANSACTIONS__INIT;
    if (!history_read_transactions(&answer->history, answer->question->list_transactions, &arena, &page, err))
        return false;
    frame_put(frames, MESSAGE(TRANSACTIONS, transactions, &page));
    answer->stage = STAGE_OVER;
    return true;
}

static bool advance(struct accounting_answer *answer, struct buf *frames, struct error *err)
{
    switch (answer->question->body_case) {
    case MESSAGE__BODY_LIST_HISTORY:
        return advance_list(answer, frames, err);
    case MESSAGE__BODY_LIST_USAGE:
        return advance_sums(answer, frames, err);
    case MESSAGE__BODY_LIST_TRANSACTIONS:
        return write_transactions(answer, frames, err);
    default:
        return write_kept(answer, frames, err);
    }
}

bool accounting_answer_take_turn(struct accounting_answer *answer, struct store *store, struct buf *frames)
{
    struct error err;
    assert(answer->stage != STAGE_OVER);
    answer->history.store = store;
    bool ok = history_freeze(&answer->history, &err);
    if (ok) {
        ok = advance(answer, frames, &err);
        history_thaw(&answer->history);
    }
    if (!ok)
        frame_put_failure(frames, &err);
    return ok && answer->stage != STAGE_OVER;
}
