/* The controller's life, and the cycle of settling, storing and sending. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"

enum { REST_US = 1000000, MAX_NOTICE_BYTES = 16384 };

struct controller *controller_new(const struct controller_io *io, struct cluster *cluster, struct error *err)
{
    struct controller *controller = xcalloc(1, sizeof(*controller));
    controller->io = io;
    controller->directory = directory_new(io->names, io->steady_us, io->context);
    controller->cluster = cluster;
    controller->started_at = now_s(controller);
    controller->policy = policy_new(accounts_new());
    controller->reservations = record_new(&reservations__descriptor);
    controller->network = record_new(&network__descriptor);
    controller->own_host = (char *)protobuf_c_empty_string;
    statistics_reset(controller);
    controller->nodes = xcalloc(cluster->nodes.count, sizeof(struct node_state *));
    for (size_t i = 0; i < cluster->nodes.count; i++)
        controller->nodes[i] = node_state_new(cluster->nodes.items[i].name, now_s(controller));
    if (state_load(controller, err))
        return controller;
    cluster_free(controller_free(controller));
    return NULL;
}

struct cluster *controller_free(struct controller *controller)
{
    struct cluster *cluster = controller->cluster;
    sched_take_down(controller);
    VEC_EACH (slot, &controller->families)
        if (slot->family)
            family_free(controller, slot->family);
    for (size_t i = 0; i < cluster->nodes.count; i++)
        node_state_free(controller->nodes[i]);
    free(controller->nodes);
    policy_free(controller->policy);
    directory_free(controller->directory);
    buf_done(&controller->completions);
    buf_done(&controller->sealed_completions);
    record_free(controller->reservations);
    record_free(controller->statistics);
    record_free(controller->network);
    record_free(controller->recovery);
    map_done(&controller->newer_ids);
    record_set_text(&controller->own_host, "");
    amendments_forget(controller);
    buf_done(&controller->cli_filter);
    buf_done(&controller->notices);
    VEC_FREE(&controller->spent_payloads);
    VEC_FREE(&controller->trunks);
    errands_done(&controller->errands);
    errands_done(&controller->sealed_errands);
    dependents_done(controller);
    heap_done(&controller->timers);
    heap_done(&controller->purges);
    batch_done(&controller->batch);
    batch_done(&controller->sealed_batch);
    repeats_done(&controller->repeats);
    VEC_FREE(&controller->families);
    VEC_FREE(&controller->dirty);
    VEC_FREE(&controller->to_review);
    VEC_FREE(&controller->new_families);
    VEC_FREE(&controller->sealed_families);
    VEC_FREE(&controller->alloc);
    VEC_FREE(&controller->sealed_peers);
    VEC_FREE(&controller->parked);
    VEC_FREE(&controller->news);
    free(controller);
    return cluster;
}

void controller_notice(struct controller *controller, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    log_line("%s", buf_text(&text));
    if (controller->notices.size >= MAX_NOTICE_BYTES)
        return;
    buf_puts_printable(&controller->notices, buf_text(&text));
    buf_puts(&controller->notices, "\n");
    if (controller->notices.size >= MAX_NOTICE_BYTES)
        buf_puts(&controller->notices, "controller.log has the rest\n");
}

static void fire_timers(struct controller *controller)
{
    uint64_t now = (uint64_t)now_s(controller);
    for (struct heap_item *timer; (timer = heap_first(&controller->timers)) && timer->key <= now;) {
        heap_remove(&controller->timers, timer);
        job_review_soon(controller, CONTAINER_OF(timer, struct job, timer));
    }
}

static void seal(struct controller *controller)
{
    jobs_store(controller);
    charges_store(controller);
    VEC_EACH (peer, &controller->alloc) {
        buf_add(&(*peer)->held, buf_text(&(*peer)->trailing), (*peer)->trailing.size);
        buf_done(&(*peer)->trailing);
        (*peer)->sealed = (*peer)->held;
        (*peer)->held = (struct buf){0};
    }
    controller->sealed_peers = controller->alloc;
    controller->sealed_families = controller->new_families;
    controller->sealed_batch = controller->batch;
    controller->sealed_errands = controller->errands;
    controller->sealed_completions = controller->completions;
    controller->completions = (struct buf){0};
    controller->errands = (struct errands){0};
    controller->alloc = (struct peer_set){0};
    controller->new_families = (struct numbers){0};
    controller->batch = (struct batch){0};

    controller->committing = true;
    if (!batch_is_empty(&controller->sealed_batch))
        controller->io->commit(controller->io->context, &controller->sealed_batch);
    else
        controller_committed(controller);
}

/* Only answers to questions are held while the controller rests. */
static void send_unsealed(struct controller *controller)
{
    VEC_EACH (peer, &controller->alloc) {
        controller->io->send(controller->io->context, (*peer)->connection, &(*peer)->held);
        (*peer)->asked_for_change = false;
    }
    controller->alloc.count = 0;
}

static int64_t due_ms(const struct heap *heap)
{
    return heap->count ? (int64_t)heap_first(heap)->key * 1000 : NEVER;
}

static int64_t rest_left_us(const struct controller *controller)
{
    return controller->rest_until_us ? controller->rest_until_us - controller->io->steady_us(controller->io->context)
                                     : 0;
}

int64_t controller_settle(struct controller *controller)
{
    if (controller_is_resting(controller)) {
        send_unsealed(controller);
        return controller->io->now_ms(controller->io->context) + rest_left_us(controller) / 1000 + 1;
    }
    chores_run(controller);
    fire_timers(controller);
    while (controller->to_review.count || controller->news.count ||
           sched_has_news(controller->sched, now_s(controller))) {
        queue_advance(controller);
        peers_retry_parked(controller);
    }
    /* What has just been done may have set more chores, and those may have left more to do at once. */
    int64_t wake = MIN(chores_run(controller), sched_wake_time(controller->sched));
    if (controller->to_review.count || sched_has_news(controller->sched, now_s(controller)))
        wake = now_s(controller);
    int64_t due = MIN(due_ms(&controller->timers), wake >= NEVER / 1000 ? NEVER : wake * 1000);
    if (controller->committing)
        return due;
    families_purge(controller);
    if (purge_advance(controller))
        due = controller->io->now_ms(controller->io->context);
    seal(controller);
    return MIN(due, due_ms(&controller->purges));
}

void controller_committed(struct controller *controller)
{
    VEC_EACH (peer, &controller->sealed_peers) {
        controller->io->send(controller->io->context, (*peer)->connection, &(*peer)->sealed);
        (*peer)->asked_for_change &= (*peer)->held.size > 0;
    }
    VEC_EACH (id, &controller->sealed_families) {
        struct job *job = job_find(controller, *id);
        if (job) {
            record_free(job->family->payload);
            job->family->payload = NULL;
        }
    }
    VEC_EACH (errand, &controller->sealed_errands)
        controller->io->run_errand(controller->io->context, *errand);
    errands_done(&controller->sealed_errands);
    if (controller->sealed_completions.size)
        controller->io->log_completions(controller->io->context, controller->cluster->settings.history.completion_log,
                                        &controller->sealed_completions);
    VEC_FREE(&controller->sealed_peers);
    VEC_FREE(&controller->sealed_families);
    batch_done(&controller->sealed_batch);
    controller->committing = false;
}

static void refuse_each(struct controller *controller, const struct peer_set *peers, const struct error *err)
{
    VEC_EACH (peer, peers) {
        SCOPED(buf, frame);
        frame_put_failure(&frame, err);
        if ((*peer)->asked_for_change)
            controller->io->send(controller->io->context, (*peer)->connection, &frame);
        (*peer)->asked_for_change = false;
    }
}

static void describe_failure(const struct error *cause, struct error *err)
{
    error_set(err, "The controller cannot store its state: %s", cause->text);
    error_hint(err, "nothing was changed; try again when the disk that holds its state folder has room");
}

void controller_rest(struct controller *controller, const struct error *cause)
{
    controller->rest_until_us = controller->io->steady_us(controller->io->context) + REST_US;
    describe_failure(cause, &controller->cannot_store);
}

bool controller_is_resting(const struct controller *controller)
{
    return rest_left_us(controller) > 0;
}

void controller_commit_failed(struct controller *controller, const struct error *cause)
{
    struct error err;
    describe_failure(cause, &err);
    refuse_each(controller, &controller->sealed_peers, &err);
    refuse_each(controller, &controller->alloc, &err);
}
