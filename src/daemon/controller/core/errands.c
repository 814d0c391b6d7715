#include "daemon/controller/core/errands.h"

#include <assert.h>

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"

struct line {
    TAILQ_HEAD(, errand) errands;
    struct buf key;
};

struct errands {
    struct line turns;
    struct map lines;        /* by key; none is empty */
    struct peer_set orphans; /* whose connections have closed */
};

struct errands *errands_new(void)
{
    struct errands *errands = xcalloc(1, sizeof(*errands));
    TAILQ_INIT(&errands->turns.errands);
    return errands;
}

void errands_free(struct controller *controller)
{
    struct errands *errands = controller->errands;
    while (errands->orphans.count)
        errand_end(controller, errands->orphans.items[0]);
    assert(!errands->lines.count);
    map_done(&errands->lines);
    VEC_FREE(&errands->orphans);
    free(errands);
}

static void release_plain(UNUSED struct controller *controller, struct errand *errand)
{
    free(errand);
}

void errand_begin_plain(struct peer *peer)
{
    if (peer->errand)
        return;
    peer->errand = xcalloc(1, sizeof(*peer->errand));
    peer->errand->release = release_plain;
}

bool errand_is_plain(const struct errand *errand)
{
    return errand->release == release_plain;
}

uint64_t errand_news(const struct errand *errand)
{
    return NEWS_OF_ERRAND((uintptr_t)errand);
}

static void enter(struct line *line, struct errand *errand)
{
    assert(!errand->line);
    errand->line = line;
    TAILQ_INSERT_TAIL(&line->errands, errand, place);
}

/* Its own request is woken too, in case that is still parked. */
static void leave(struct controller *controller, struct errand *errand)
{
    struct line *line = errand->line;
    if (!line)
        return;
    bool was_first = TAILQ_FIRST(&line->errands) == errand;
    TAILQ_REMOVE(&line->errands, errand, place);
    errand->line = NULL;
    parked_note_news(controller, errand_news(errand));
    if (line == &controller->errands->turns)
        return;
    if (TAILQ_EMPTY(&line->errands)) {
        map_take(&controller->errands->lines, line->key.data, line->key.size);
        buf_done(&line->key);
        free(line);
    } else if (was_first) {
        parked_note_news(controller, errand_news(TAILQ_FIRST(&line->errands)));
    }
}

void errand_ask_for_turn(struct controller *controller, struct errand *errand)
{
    enter(&controller->errands->turns, errand);
}

struct errand *errands_next(const struct controller *controller, bool may_change)
{
    struct errand *errand = TAILQ_FIRST(&controller->errands->turns.errands);
    while (errand && !may_change && !errand->only_reads)
        errand = TAILQ_NEXT(errand, place);
    return errand;
}

void errand_give_turn(struct controller *controller, struct errand *errand)
{
    assert(errand->line == &controller->errands->turns);
    leave(controller, errand);
}

bool errand_join_line(struct controller *controller, struct errand *errand, const struct buf *key)
{
    struct line *line = errand->line ? errand->line : map_get(&controller->errands->lines, key->data, key->size);
    if (!line) {
        line = xcalloc(1, sizeof(*line));
        TAILQ_INIT(&line->errands);
        buf_add(&line->key, key->data, key->size);
        map_put(&controller->errands->lines, key->data, key->size, line);
    }
    if (!errand->line)
        enter(line, errand);
    return TAILQ_FIRST(&line->errands) == errand;
}

void errand_end(struct controller *controller, struct peer *peer)
{
    if (peer->errand) {
        leave(controller, peer->errand);
        peer->errand->release(controller, peer->errand);
        peer->errand = NULL;
    }
    if (!peer->is_gone)
        return;
    VEC_DROP(&controller->errands->orphans, peer);
    record_free(peer_unpark(controller, peer));
    outbox_close(controller, peer);
    free(peer);
}

void peer_free_when_done(struct controller *controller, struct peer *peer)
{
    peer->is_gone = true;
    if (!peer->errand || !peer->errand->outlives_caller) {
        errand_end(controller, peer);
        return;
    }
    outbox_close(controller, peer);
    outbox_open(peer); /* for its answer, which is dropped with it */
    VEC_PUSH(&controller->errands->orphans, peer);
}

void errands_lose_relay(struct controller *controller, const struct relay *relay)
{
    struct peer_set *orphans = &controller->errands->orphans;
    for (size_t i = orphans->count; i--;)
        if (orphans->items[i]->via == relay)
            errand_end(controller, orphans->items[i]);
}
