#include "daemon/controller/server/history_reader.h"

#include <assert.h>

#include "daemon/controller/server/worker.h"
#include "lib/accounting/answer.h"
#include "lib/base/dates.h"
#include "lib/base/vec.h"

struct question {
    void *asker;
    struct ratelimit_member *member;
    struct accounting_answer *answer;
    bool has_begun;
};

struct lane {
    struct history_reader *reader;
    struct worker *worker;
    VEC(struct question) queue; /* oldest first, with the one whose turn it is */

    /* While a turn is under way, these are the thread's. */
    struct accounting_answer *current;
    struct buf frames;
    bool needs_more;
};

struct history_reader {
    struct store *store;
    const struct history_handlers *handlers;
    struct lane lanes[HISTORY_LANES];
};

struct history_reader *history_reader_new(uv_loop_t *loop, struct store *store, const struct history_handlers *handlers)
{
    struct history_reader *reader = xcalloc(1, sizeof(*reader));
    *reader = (struct history_reader){.store = store, .handlers = handlers};
    for (struct lane *lane = reader->lanes; lane < reader->lanes + HISTORY_LANES; lane++)
        *lane = (struct lane){.reader = reader, .worker = worker_new(loop)};
    return reader;
}

void history_reader_free(struct history_reader *reader)
{
    for (struct lane *lane = reader->lanes; lane < reader->lanes + HISTORY_LANES; lane++) {
        assert(lane->queue.count == 0);
        worker_free(lane->worker);
        accounting_answer_free(lane->current);
        buf_done(&lane->frames);
        VEC_FREE(&lane->queue);
    }
    free(reader);
}

static struct question *find_by_asker(const struct lane *lane, const void *asker)
{
    VEC_EACH (question, &lane->queue)
        if (question->asker == asker)
            return question;
    return NULL;
}

/* An answer that the thread has is freed when its turn is over. */
static void drop(struct lane *lane, struct question *question)
{
    if (question->answer != lane->current)
        accounting_answer_free(question->answer);
    lane->queue.count--;
    size_t behind = (size_t)(lane->queue.items + lane->queue.count - question);
    memmove(question, question + 1, behind * sizeof(*question));
}

void history_reader_ask(struct history_reader *reader, void *asker, struct ratelimit_member *member,
                        const Message *question, const char *cluster)
{
    for (struct lane *lane = reader->lanes; lane < reader->lanes + HISTORY_LANES; lane++)
        if (find_by_asker(lane, asker))
            return;
    struct accounting_answer *answer = accounting_answer_new(question, cluster, clock_wall_ms() / 1000);
    VEC_PUSH(&reader->lanes[accounting_answer_lane(answer)].queue,
             (struct question){.asker = asker, .member = member, .answer = answer});
}

void history_reader_forget(struct history_reader *reader, const void *asker)
{
    for (struct lane *lane = reader->lanes; lane < reader->lanes + HISTORY_LANES; lane++) {
        struct question *question = find_by_asker(lane, asker);
        if (question)
            drop(lane, question);
    }
}

static void read_on_thread(void *context)
{
    struct lane *lane = context;
    lane->needs_more = accounting_answer_take_turn(lane->current, lane->reader->store, &lane->frames);
}

static void after_turn(void *context)
{
    SCOPED(buf, frames);
    struct lane *lane = context;
    struct question *question = NULL;
    VEC_EACH (each, &lane->queue)
        if (each->answer == lane->current)
            question = each;
    if (!question)
        accounting_answer_free(lane->current);
    frames = lane->frames;
    lane->frames = (struct buf){0};
    lane->current = NULL;
    if (!question)
        return;
    void *asker = question->asker;
    if (!lane->needs_more)
        drop(lane, question);
    if (frames.size)
        lane->reader->handlers->answer(asker, &frames);
}

/* A list that is not asked for in pages goes on only as fast as it is read. */
static struct question *choose_next(const struct lane *lane)
{
    struct question *next = NULL;
    VEC_EACH (question, &lane->queue) {
        if (next && ratelimit_last_turn(question->member) >= ratelimit_last_turn(next->member))
            continue;
        if (!question->has_begun || lane->reader->handlers->has_room(question->asker))
            next = question;
    }
    return next;
}

static void advance(struct lane *lane)
{
    for (struct question *next; !lane->current && (next = choose_next(lane));) {
        ratelimit_take_turn(next->member);
        if (!next->has_begun && ratelimit_holds_too_much(next->member)) {
            void *asker = next->asker;
            drop(lane, next);
            lane->reader->handlers->refuse(asker);
            continue;
        }
        next->has_begun = true;
        lane->current = next->answer;
        worker_start(lane->worker, read_on_thread, after_turn, lane);
    }
}

void history_reader_advance(struct history_reader *reader)
{
    for (struct lane *lane = reader->lanes; lane < reader->lanes + HISTORY_LANES; lane++)
        advance(lane);
}
