#include "lib/store/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/model/network.pb-c.h"
#include "lib/store/copy.h"
#include "lib/store/counters.h"
#include "lib/store/db/sqlite.h"
#include "lib/store/db/sqlite_file.h"
#include "lib/store/documents.h"
#include "lib/store/salvage.h"
#include "lib/store/schema.h"
#include "lib/store/store.h"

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

/* 0 if there is no such job, or if its record is damaged. */
static int64_t read_submit_time(struct query *query, struct db *backup, const char *sql)
{
    SCOPED(arena, arena);
    query_begin(query, backup, sql, DB_NO_VALUES);
    const Job *job = query_next(query) ? salvage_read_job(query, &arena) : NULL;
    return job ? job->submit_time : 0;
}

static uint32_t count_ids_to_skip(const Recovery *recovery, uint32_t used, double ids_a_second, int64_t now_ms)
{
    double age_s = MAX(0, (double)now_ms / 1000 - (double)recovery->backup_time);
    double skipped = LEAST_IDS_SKIPPED + MIN(age_s, HOUR_S) * FIRST_HOUR_IDS_A_SECOND +
                     age_s * MAX(LEAST_IDS_A_SECOND, BUSIER_THAN_USUAL * ids_a_second);
    double left = (double)STEP_INTERACTIVE - used;
    return (uint32_t)MIN(skipped, left / 4);
}

static void plan_recovery(struct query *query, struct db *backup, int64_t now_ms, struct restored *restored)
{
    int64_t first_submit = read_submit_time(query, backup, "SELECT id, record AS job FROM jobs ORDER BY id LIMIT 1");
    int64_t last_submit =
        read_submit_time(query, backup, "SELECT id, record AS job FROM jobs ORDER BY id DESC LIMIT 1");
    int64_t jobs = query_one_number(query, backup, "SELECT count(*) FROM jobs", DB_NO_VALUES);
    double ids_a_second = (double)jobs / (double)MAX(DAY_S, first_submit ? last_submit - first_submit : 0);

    Recovery *recovery = &restored->recovery;
    recovery__init(recovery);
    recovery->restore_time = now_ms / 1000;
    recovery->backup_time = counter_read(query, backup, COUNTER_BACKUP_TIME);
    if (!recovery->backup_time) /* a backup of release 0.1.0 is not dated */
        recovery->backup_time = last_submit ? last_submit : recovery->restore_time;
    recovery->last_saved_id = counter_read_last_job_id(query, backup);
    uint32_t used = MAX(recovery->last_saved_id, restored->earlier_first_id);
    recovery->first_new_id = used + count_ids_to_skip(recovery, used, ids_a_second, now_ms) + 1;
}

/* The controller tells of any whose record is damaged. */
static void list_live_jobs(struct query *query, struct db *backup, struct restored *restored)
{
    query_begin(query, backup, "SELECT id, record AS job FROM jobs WHERE end_time = :not_ended ORDER BY id",
                DB_VALUES(db_number("not_ended", NOT_ENDED)));
    while (query_next(query)) {
        SCOPED(arena, arena);
        const Job *job = salvage_read_job(query, &arena);
        if (!job)
            continue;
        struct numbers *list = job->state == JOB_STATE__PENDING ? &restored->waiting : &restored->running;
        VEC_PUSH(list, job->id);
    }
}

/* A token may have been cancelled since, and a new one costs nothing. */
static bool review_network(struct db *backup, struct batch *batch, struct restored *restored, struct error *err)
{
    void *record;
    if (!document_read(backup, &network__descriptor, &record, err))
        return false;
    Network *network = record;
    if (!network)
        return true;
    while (network->n_tokens)
        record_free(network->tokens[--network->n_tokens]);
    for (size_t i = 0; i < network->n_machines; i++)
        if (!network->machines[i]->revoke_time)
            VEC_PUSH(&restored->machines, arena_strdup(&restored->arena, network->machines[i]->name));
    batch_put_document(batch, network);
    record_free(network);
    return true;
}

/* Readies the copy of a backup to become a cluster's state, and says what it holds. */
static bool prepare(struct db *backup, int64_t now_ms, struct restored *restored, struct error *err)
{
    SCOPED(query, query);
    SCOPED(batch, batch);
    /* A backup has its rows as they were, even if someone had deleted what they refer to. */
    if (!db_end(backup, db_begin(backup) && sqlite_run_script(backup, sqlite_mend_references)))
        return FAIL(err, "cannot check the backup: %s", db_trouble(backup));
    plan_recovery(&query, backup, now_ms, restored);
    list_live_jobs(&query, backup, restored);
    if (!query_check(&query, err) || !review_network(backup, &batch, restored, err))
        return false;
    batch_put_document(&batch, &restored->recovery);
    counter_drop(&batch, COUNTER_BACKUP_TIME);
    counter_put(&batch, COUNTER_LAST_JOB_ID, restored->recovery.first_new_id - 1);
    return batch_commit(&batch, backup, err);
}

static bool copy_file(const char *from, const char *to, struct error *err)
{
    char bytes[1 << 16];
    SCOPED_FD in = open(from, O_RDONLY | O_CLOEXEC);
    SCOPED_FD out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    while (out >= 0) {
        ssize_t size = read(in, bytes, sizeof(bytes));
        if (size == 0)
            return true;
        if (size < 0 || !fd_write_all(out, bytes, (size_t)size))
            break;
    }
    return FAIL(err, "cannot copy %s: %s", from, strerror(errno));
}

static struct db *open_backup(const char *path, const char *scratch, struct error *err)
{
    if (!copy_file(path, scratch, err))
        return NULL;
    struct db *backup = sqlite_open_copy(scratch, &sqlite_migrations, err);
    if (!backup && err->code == ERR_STORE_DAMAGED)
        error_set(err, "%s is damaged, or is not a backup of Berth's", path);
    return backup;
}

/* A controller that has only started has stored its key and its nodes, which are no loss. */
static bool check_unused(struct store *store, struct error *err)
{
    SCOPED(query, query);
    bool is_used = query_one_number(&query, store_reader(store),
                                    "SELECT 1 FROM jobs UNION ALL SELECT 1 FROM counters UNION ALL"
                                    " SELECT 1 FROM documents WHERE name <> :network LIMIT 1",
                                    DB_VALUES(db_name("network", network__descriptor.name)));
    if (is_used)
        return FAIL_HINTED(err, "the store already holds a cluster's jobs or accounts, and was left as it is",
                           "restore into a new state folder or an empty database");
    return query_check(&query, err);
}

static bool fill(struct store *store, struct db *backup, int64_t now_ms, struct restored *restored, struct error *err)
{
    enum lead lead = store_lead(store, err);
    if (lead == LEAD_FAILED)
        return false;
    if (lead == LEAD_IS_TAKEN)
        return FAIL(err, "a controller is running on the StateStore; stop it with `berth down --keep-jobs`");
    if (!check_unused(store, err) || !prepare(backup, now_ms, restored, err))
        return false;
    return copy_database(backup, store_writer(store), sqlite_migrations.count, &restored->jobs, err);
}

bool store_restore(const char *place, const char *path, const char *scratch, int64_t now_ms, struct restored *restored,
                   struct error *err)
{
    sqlite_file_remove(scratch);
    struct db *backup = open_backup(path, scratch, err);
    struct store *store = backup ? store_open(place, err) : NULL;
    bool ok = store && fill(store, backup, now_ms, restored, err);
    store_close(store);
    db_close(backup);
    sqlite_file_remove(scratch);
    return ok;
}
