/* Deleting from the store: old history, and the scripts and environments of jobs that have left memory.
 *
 * Both go a piece to a commit. Deleted pages are overwritten, so a commit needs as much free disk as it frees. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"

enum { PAYLOAD_BYTES_IN_A_PIECE = 512 << 10, ROW_BYTES = 256 };

static void drop_some_payloads(struct controller *controller)
{
    size_t bytes = 0;
    while (controller->spent_payloads.count && bytes < PAYLOAD_BYTES_IN_A_PIECE) {
        struct spent_payload spent = controller->spent_payloads.items[--controller->spent_payloads.count];
        batch_drop_payload(&controller->batch, spent.id);
        bytes += spent.size + ROW_BYTES;
    }
}

void purge_begin(struct controller *controller, const int64_t before[PURGE_KINDS])
{
    struct purge next = {0};
    for (size_t kind = 0; kind < PURGE_KINDS; kind++)
        next.before[kind] = MAX(before[kind], controller->is_purging ? controller->purge.before[kind] : 0);
    controller->purge = next;
    controller->is_purging = true;
}

/* Has the jobs that are old enough to be purged leave memory. False if some of them are not stored yet. */
static bool forget_old_families(struct controller *controller)
{
    VEC_EACH (slot, &controller->families) {
        struct family *family = slot->family;
        bool is_old = family && !family->unfinished;
        for (uint32_t i = 0; is_old && i < family->count; i++)
            is_old = family->jobs[i].record->end_time < controller->purge.before[PURGE_JOBS];
        if (is_old && !family_is_settled(family))
            return false;
        if (is_old)
            heap_put(&controller->purges, &family->purge, 0);
    }
    families_purge(controller);
    return true;
}

static bool is_in_memory(void *controller, uint32_t id)
{
    return job_find(controller, id);
}

static void pass_on_notice(void *controller, const char *text)
{
    controller_notice(controller, "%s", text);
}

/* `failure` is NULL if it has gone through. */
static void end_purge(struct controller *controller, const struct error *failure)
{
    controller->is_purging = false;
    if (failure)
        log_line("the purge has stopped: %s", failure->text);
    for (size_t i = controller->parked.count; i--;) {
        struct peer *peer = controller->parked.items[i];
        if (peer->parked->body_case != MESSAGE__BODY_PURGE)
            continue;
        record_free(peer_unpark(controller, peer));
        if (failure)
            frame_put_failure(peer_outbox(controller, peer), failure);
        else
            peer_send_done(controller, peer, "");
    }
}

static void add_history_piece(struct controller *controller)
{
    struct purge *purge = &controller->purge;
    struct purge_terms terms = {.last_job_id = controller->last.last_job_id,
                                .context = controller,
                                .keeps = is_in_memory,
                                .notice = pass_on_notice};
    struct error err;
    if (!purge->has_begun && !forget_old_families(controller))
        return;
    jobs_store(controller); /* so that their specs are not taken for unused */
    if (!store_purge_piece(controller->io->store, purge, &terms, &controller->batch, &err))
        end_purge(controller, &err);
    else if (purge->is_over)
        end_purge(controller, NULL);
}

bool purge_advance(struct controller *controller)
{
    if (controller->is_purging)
        add_history_piece(controller);
    drop_some_payloads(controller);
    return controller->is_purging || controller->spent_payloads.count;
}

/* The request stays parked until the purge ends. */
bool handle_purge(const struct call *call)
{
    struct controller *controller = call->controller;
    int64_t before[PURGE_KINDS] = {[PURGE_JOBS] = MIN(call->message->purge, now_s(controller))};
    if (controller->cluster->settings.history.no_purge_command)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "slurmdbd.conf has DisableArchiveCommands");
    if (before[PURGE_JOBS] <= 0) {
        peer_send_done(controller, call->peer, "");
        return true;
    }
    purge_begin(controller, before);
    peer_park(controller, call->peer, call->message, NEWS_NEVER);
    return true;
}
