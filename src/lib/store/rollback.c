/* A cluster goes on after its backup is made, so a restore rolls it back. What it did meanwhile is not known here. */
#include "lib/store/internal.h"

/* The ids that are left out, in case they were given to jobs. The last two go by the backup's age, so that a second
 * restore of one backup starts past the first even where nothing is left to tell of that. */
enum { LEAST_IDS_SKIPPED = 1000000, FIRST_HOUR_IDS_A_SECOND = 100, LEAST_IDS_A_SECOND = 10 };
enum { BUSIER_THAN_USUAL = 4, HOUR_S = 3600, DAY_S = 86400 };

void restored_done(struct restored *restored)
{
    numbers_done(&restored->running);
    numbers_done(&restored->waiting);
    words_done(&restored->machines);
    arena_done(&restored->arena);
}

static const Job *read_job(struct query *query, struct db *db, const char *sql, struct arena *arena)
{
    query_begin(query, db, sql, NULL);
    return query_next(query) ? query_record(query, 0, &job__descriptor, arena) : NULL;
}

static uint32_t count_ids_to_skip(const Recovery *recovery, uint32_t used, double ids_a_second, int64_t now_ms)
{
    double age_s = MAX(0, (double)now_ms / 1000 - (double)recovery->backup_time);
    double skipped = LEAST_IDS_SKIPPED + MIN(age_s, HOUR_S) * FIRST_HOUR_IDS_A_SECOND +
                     age_s * MAX(LEAST_IDS_A_SECOND, BUSIER_THAN_USUAL * ids_a_second);
    double left = (double)STEP_INTERACTIVE - used;
    return (uint32_t)MIN(skipped, left / 4);
}

static void choose_next_id(struct query *query, struct db *copy, int64_t now_ms, struct restored *restored)
{
    Recovery *recovery = &restored->recovery;
    const Job *last = read_job(query, copy, "SELECT record FROM jobs ORDER BY id DESC LIMIT 1", &restored->arena);
    const Job *first = read_job(query, copy, "SELECT record FROM jobs ORDER BY id LIMIT 1", &restored->arena);
    double ids_a_second = 0;
    query_begin(query, copy, "SELECT count(*) FROM jobs", NULL);
    if (query_next(query) && first && last)
        ids_a_second = (double)query_number(query, 0) / (double)MAX(DAY_S, last->submit_time - first->submit_time);
    /* A backup of release 0.1.0 is not dated. */
    recovery->backup_time = last ? last->submit_time : now_ms / 1000;
    query_begin(query, copy, "SELECT value FROM counters WHERE name = '" BACKUP_TIME "'", NULL);
    while (query_next(query))
        recovery->backup_time = query_number(query, 0);
    recovery->restore_time = now_ms / 1000;
    recovery->last_saved_id = read_counters(query, copy).last_job_id;
    uint32_t used = MAX(recovery->last_saved_id, restored->earlier_first_id);
    recovery->first_new_id = used + count_ids_to_skip(recovery, used, ids_a_second, now_ms) + 1;
}

static void list_live_jobs(struct query *query, struct db *copy, struct restored *restored)
{
    query_begin(query, copy, "SELECT record FROM jobs WHERE end_time = ?3 ORDER BY id", NUMBERS(NOT_ENDED));
    while (query_next(query)) {
        SCOPED(arena, arena);
        const Job *job = query_record(query, 0, &job__descriptor, &arena);
        struct numbers *list = job && job->state == JOB_STATE__PENDING ? &restored->waiting : &restored->running;
        if (job)
            VEC_PUSH(list, job->id);
    }
}

/* A token may have been cancelled since, and a new one costs nothing. */
static void review_network(Network *network, struct restored *restored)
{
    while (network->n_tokens)
        record_free(network->tokens[--network->n_tokens]);
    for (size_t i = 0; i < network->n_machines; i++)
        if (!network->machines[i]->revoke_time)
            VEC_PUSH(&restored->machines, arena_strdup(&restored->arena, network->machines[i]->name));
}

bool rollback_prepare(struct db *copy, int64_t now_ms, struct restored *restored, struct error *err)
{
    SCOPED(query, query);
    SCOPED(batch, batch);
    recovery__init(&restored->recovery);
    choose_next_id(&query, copy, now_ms, restored);
    list_live_jobs(&query, copy, restored);
    Network *network = read_document(&query, copy, &network__descriptor);
    if (network) {
        review_network(network, restored);
        batch_put_document(&batch, network);
        record_free(network);
    }
    query_done(&query);
    batch_put_document(&batch, &restored->recovery);
    batch_add(&batch, DROP_COUNTER, NULL, (struct values){.name = BACKUP_TIME});
    batch_add(&batch, PUT_COUNTER, NULL,
              (struct values){.name = LAST_JOB_ID, .numbers = {restored->recovery.first_new_id - 1}});
    return query_check(&query, err) && batch_commit(copy, &batch, err);
}
