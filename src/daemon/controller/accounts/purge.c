#include "daemon/controller/accounts/purge.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/store_reads.h"
#include "daemon/controller/jobs/past_jobs.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"
#include "lib/store/purge.h"

enum { PAYLOAD_BYTES_IN_A_PIECE = 512 << 10, ROW_BYTES = 256, PURGE_EVERY_S = 3600, MAX_KEPT_LISTED = 1000 };

/* The thread has all of it while it is being read. */
struct piece {
    struct store_read read;
    uint32_t first_id;
    struct purge_terms terms;
    struct purge rest; /* what is left after it */
    struct batch batch;
    size_t damaged;
    bool is_made;
    struct error err;
};

struct purging {
    bool is_under_way;
    struct purge rest;   /* what is left of it */
    struct piece *piece; /* or NULL */
    bool piece_is_read;
    bool piece_is_outdated; /* another purge has begun since */
};

static void piece_free(struct piece *piece)
{
    if (!piece)
        return;
    numbers_done(&piece->terms.kept);
    batch_done(&piece->batch);
    free(piece);
}

struct purging *purging_new(void)
{
    return xcalloc(1, sizeof(struct purging));
}

void purging_free(struct purging *purging)
{
    piece_free(purging->piece);
    free(purging);
}

static void drop_some_payloads(struct controller *controller)
{
    for (size_t bytes = 0; bytes < PAYLOAD_BYTES_IN_A_PIECE && jobs_have_spent_payloads(controller);) {
        struct spent_payload spent = jobs_take_spent_payload(controller);
        batch_drop_payload(commit_batch(controller), spent.id);
        bytes += spent.size + ROW_BYTES;
    }
}

/* Starts on the records of each kind that had ended before its time. It takes in any purge that is under way. */
static void begin(struct controller *controller, const int64_t before[PURGE_KINDS])
{
    struct purging *purging = controller->purging;
    struct purge next = {0};
    for (size_t kind = 0; kind < PURGE_KINDS; kind++)
        next.before[kind] = MAX(before[kind], purging->is_under_way ? purging->rest.before[kind] : 0);
    purging->is_under_way = purging->piece_is_outdated = true;
    purging->rest = next;
}

/* `failure` is NULL if it has gone through. */
static void end_purge(struct controller *controller, const struct error *failure)
{
    struct peer_set waiting = {0};
    controller->purging->is_under_way = false;
    if (failure)
        log_line("the purge has stopped: %s", failure->text);
    parked_list_awaiting(controller, NEWS_OF_PURGE, &waiting);
    VEC_EACH (peer, &waiting) {
        record_free(peer_unpark(controller, *peer));
        if (failure)
            peer_send_failure(controller, *peer, failure);
        else
            peer_send_done(controller, *peer, "");
    }
    VEC_FREE(&waiting);
}

static void read_on_thread(struct store_read *read, struct store *store)
{
    struct piece *piece = CONTAINER_OF(read, struct piece, read);
    piece->is_made = store_purge_piece(store, &piece->rest, &piece->terms, &piece->batch, &piece->damaged, &piece->err);
}

static void finish_reading(struct controller *controller, UNUSED struct store_read *read)
{
    controller->purging->piece_is_read = true;
}

/* Jobs that are in memory stay, whatever the store says of their age. */
static void start_piece(struct controller *controller)
{
    SCOPED(job_set, jobs);
    struct purging *purging = controller->purging;
    struct piece *piece = purging->piece = xcalloc(1, sizeof(*piece));
    piece->read = (struct store_read){.run = read_on_thread, .finish = finish_reading};
    piece->rest = purging->rest;
    piece->first_id = purging->rest.next_id;
    jobs_from(controller, piece->first_id, MAX_KEPT_LISTED, &jobs);
    VEC_EACH (job, &jobs)
        VEC_PUSH(&piece->terms.kept, (*job)->record->id);
    piece->terms.last_job_id = piece->terms.limit_id = jobs_last_id(controller);
    if (jobs.count == MAX_KEPT_LISTED)
        piece->terms.limit_id = piece->terms.kept.items[jobs.count - 1];
    purging->piece_is_read = purging->piece_is_outdated = false;
    store_reads_add(controller, &piece->read, READ_IN_TURN);
}

/* After a restore, a job that a node still runs can come into memory with an old id. */
static bool has_missed_a_job(const struct controller *controller, const struct piece *piece)
{
    SCOPED(job_set, jobs);
    jobs_from(controller, piece->first_id, MAX_KEPT_LISTED, &jobs);
    VEC_EACH (job, &jobs)
        if ((*job)->record->id <= piece->terms.limit_id && !numbers_has(&piece->terms.kept, (*job)->record->id))
            return true;
    return false;
}

static void take_piece(struct controller *controller, struct piece *piece)
{
    if (!piece->is_made) {
        end_purge(controller, &piece->err);
        return;
    }
    watches_store(controller, NULL);
    jobs_store(controller); /* so that their specs are not taken for unused */
    batch_take_over(commit_batch(controller), &piece->batch);
    if (piece->damaged)
        notice_add(controller, "the purge has set aside damaged records, which no report counts: %zu of them",
                   piece->damaged);
    controller->purging->rest = piece->rest;
    if (piece->rest.is_over)
        end_purge(controller, NULL);
}

/* A piece is read only once the one before is stored. Returns whether the next step can follow the next commit. */
static bool advance_history(struct controller *controller)
{
    struct purging *purging = controller->purging;
    if (!purging->piece) {
        if (!purging->rest.has_begun && !jobs_expire_before(controller, purging->rest.before[PURGE_JOBS]))
            return true;
        start_piece(controller);
        return false;
    }
    /* A job that has yet to check its conditions may need what the piece deletes. */
    if (!purging->piece_is_read || reviews_are_due(controller) || past_jobs_keep_jobs_waiting(controller))
        return false;
    if (!purging->piece_is_outdated && !has_missed_a_job(controller, purging->piece))
        take_piece(controller, purging->piece);
    piece_free(purging->piece);
    purging->piece = NULL;
    return purging->is_under_way;
}

bool purge_advance(struct controller *controller)
{
    bool can_go_on = controller->purging->is_under_way && advance_history(controller);
    drop_some_payloads(controller);
    return can_go_on || jobs_have_spent_payloads(controller);
}

int64_t purge_by_age(struct controller *controller)
{
    const struct age *ages = controller->cluster->settings.history.purge_after;
    int64_t now = now_s(controller);
    int64_t before[PURGE_KINDS] = {0};
    int64_t least_age_s = NEVER;
    for (size_t kind = 0; kind < PURGE_KINDS; kind++) {
        if (!ages[kind].months && !ages[kind].seconds)
            continue;
        before[kind] = age_cutoff(ages[kind], now);
        least_age_s = MIN(least_age_s, now - before[kind]);
    }
    if (least_age_s == NEVER)
        return NEVER;
    begin(controller, before);
    return now + MAX(PURGE_EVERY_S, MIN(least_age_s / 24, 24 * PURGE_EVERY_S));
}

bool authorize_purge(const struct call *call)
{
    if (call->controller->cluster->settings.history.no_purge_command)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "slurmdbd.conf has DisableArchiveCommands");
    return true;
}

/* The request stays parked until the purge ends. */
bool handle_purge(const struct call *call)
{
    struct controller *controller = call->controller;
    int64_t before[PURGE_KINDS] = {[PURGE_JOBS] = MIN(call->message->purge, now_s(controller))};

    if (before[PURGE_JOBS] <= 0) {
        call_done(call, "");
        return true;
    }
    begin(controller, before);
    call_park(call, NEWS_OF_PURGE);
    return true;
}
