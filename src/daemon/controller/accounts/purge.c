#include "daemon/controller/accounts/purge.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"
#include "lib/store/purge.h"

enum { PAYLOAD_BYTES_IN_A_PIECE = 512 << 10, ROW_BYTES = 256, PURGE_EVERY_S = 3600 };

struct purging {
    bool is_under_way;
    struct purge rest; /* what is left of it */
};

struct purging *purging_new(void)
{
    return xcalloc(1, sizeof(struct purging));
}

void purging_free(struct purging *purging)
{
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
    *purging = (struct purging){.is_under_way = true, .rest = next};
}

static bool is_in_memory(void *controller, uint32_t id)
{
    return job_find(controller, id);
}

static void pass_on_notice(void *controller, const char *text)
{
    notice_add(controller, "%s", text);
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

static void add_history_piece(struct controller *controller)
{
    struct purge *purge = &controller->purging->rest;
    struct purge_terms terms = {.last_job_id = jobs_last_id(controller),
                                .context = controller,
                                .keeps = is_in_memory,
                                .notice = pass_on_notice};
    struct error err;
    if (!purge->has_begun && !jobs_expire_before(controller, purge->before[PURGE_JOBS]))
        return;
    watches_store(controller, NULL);
    jobs_store(controller); /* so that their specs are not taken for unused */
    if (!store_purge_piece(controller->io->store, purge, &terms, commit_batch(controller), &err))
        end_purge(controller, &err);
    else if (purge->is_over)
        end_purge(controller, NULL);
}

bool purge_advance(struct controller *controller)
{
    if (controller->purging->is_under_way)
        add_history_piece(controller);
    drop_some_payloads(controller);
    return controller->purging->is_under_way || jobs_have_spent_payloads(controller);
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
