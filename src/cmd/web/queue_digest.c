#include "cmd/web/queue_digest.h"

#include "lib/base/dates.h"

/* A row of `waiting` owns what it points at. */
static void keep_first_rows(struct job_rows *rows, size_t count)
{
    while (rows->count > count) {
        const struct job_row *row = &rows->items[--rows->count];
        record_free((Job *)row->job);
        record_free((JobSpec *)row->spec);
        free((char *)row->tasks);
    }
}

void queue_digest_done(struct queue_digest *digest)
{
    keep_first_rows(&digest->waiting, 0);
    job_rows_done(&digest->waiting);
    job_rows_done(&digest->started);
    job_rows_done(&digest->tasks);
    VEC_FREE(&digest->tallies);
    map_done(&digest->by_key);
    arena_done(&digest->arena);
    arena_done(&digest->task_arena);
}

static void *copy_record(struct arena *arena, const void *record)
{
    SCOPED(buf, packed);
    record_pack(&packed, record);
    return record_unpack(((const ProtobufCMessage *)record)->descriptor, arena, packed.data, packed.size);
}

static void count_job(struct queue_digest *digest, const Job *job, const JobSpec *spec)
{
    SCOPED(buf, key);
    bool is_waiting = job->state == JOB_STATE__PENDING;
    const char *texts[] = {job_partition(job, spec), spec->user, state_name(job_shown_state(job)),
                           is_waiting ? job_reason_name(job) : ""};
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_add(&key, texts[i], strlen(texts[i]) + 1);
    struct job_tally *tally = map_get(&digest->by_key, key.data, key.size);
    if (!tally) {
        struct arena *arena = &digest->arena;
        tally = ARENA_NEW(arena, struct job_tally, 1);
        *tally = (struct job_tally){arena_strdup(arena, texts[0]), arena_strdup(arena, texts[1]),
                                    arena_strdup(arena, texts[2]), arena_strdup(arena, texts[3])};
        map_put(&digest->by_key, key.data, key.size, tally);
        VEC_PUSH(&digest->tallies, tally);
    }
    tally->jobs++;
    tally->gpus += totals_gpus(job_totals(job));
    if (is_waiting && job->eligible_time && (!tally->first_eligible || job->eligible_time < tally->first_eligible))
        tally->first_eligible = job->eligible_time;
}

static int by_priority(const void *a, const void *b)
{
    const Job *x = ((const struct job_row *)a)->job, *y = ((const struct job_row *)b)->job;
    return x->priority != y->priority ? COMPARE(y->priority, x->priority) : COMPARE(x->id, y->id);
}

static void keep_best_rows(struct queue_digest *digest)
{
    VEC_SORT(&digest->waiting, by_priority);
    keep_first_rows(&digest->waiting, MAX_ROWS);
    if (digest->waiting.count == MAX_ROWS) /* rows come in order of id, so a later one loses a tie */
        digest->least_wanted = (uint64_t)digest->waiting.items[MAX_ROWS - 1].job->priority + 1;
}

static void offer_row(struct queue_digest *digest, const struct job_row *row)
{
    digest->waiting_rows++;
    if (row->job->priority < digest->least_wanted)
        return;
    VEC_PUSH(&digest->waiting, (struct job_row){.view = &digest->view,
                                                .job = record_clone(row->job),
                                                .spec = record_clone(row->spec),
                                                .tasks = row->tasks ? xstrdup(row->tasks) : NULL});
    if (digest->waiting.count == (size_t)2 * MAX_ROWS)
        keep_best_rows(digest);
}

static void end_array(struct queue_digest *digest)
{
    job_rows_fold(&digest->tasks, &(JobFilter)JOB_FILTER__INIT, &digest->task_arena);
    VEC_EACH (row, &digest->tasks)
        offer_row(digest, row);
    digest->tasks.count = 0;
    arena_done(&digest->task_arena);
}

static void take_page(void *context, const struct job_listing *page)
{
    struct queue_digest *digest = context;
    const JobSpec *last_spec = NULL, *its_copy = NULL; /* of a task */
    if (!digest->view.cluster)
        digest->view.cluster = arena_strdup(&digest->arena, page->view.cluster);
    VEC_EACH (info, &page->jobs) {
        const Job *job = (*info)->job;
        const JobSpec *spec = (*info)->spec;
        count_job(digest, job, spec);
        if (digest->tasks.count && digest->tasks.items[0].job->array_id != job->array_id) {
            end_array(digest);
            last_spec = NULL;
        }
        if (job->state != JOB_STATE__PENDING) {
            VEC_PUSH(&digest->started, (struct job_row){&digest->view, copy_record(&digest->arena, job),
                                                        copy_record(&digest->arena, spec)});
        } else if (!job->array_id) {
            offer_row(digest, &(struct job_row){&digest->view, job, spec});
        } else {
            if (spec != last_spec)
                its_copy = copy_record(&digest->task_arena, spec);
            last_spec = spec;
            VEC_PUSH(&digest->tasks, (struct job_row){&digest->view, copy_record(&digest->task_arena, job), its_copy});
        }
    }
}

bool queue_digest_take(struct queue_digest *digest, struct client *client, struct error *err)
{
    JobState states[] = {JOB_STATE__PENDING, JOB_STATE__RUNNING, JOB_STATE__SUSPENDED, JOB_STATE__COMPLETING};
    JobFilter filter = JOB_FILTER__INIT;
    ListJobs request = LIST_JOBS__INIT;
    filter.states = states;
    filter.n_states = COUNT(states);
    request.filter = &filter;
    request.skip_hidden = request.plan = true;
    if (!client_visit_pages(client, MESSAGE(LIST_JOBS, list_jobs, &request), take_page, digest, err))
        return false;
    end_array(digest);
    keep_best_rows(digest);
    digest->view.now = clock_wall_ms() / 1000;
    return true;
}
