#include "daemon/controller/server/history_reader.h"

#include <assert.h>

#include "lib/accounting/answer.h"
#include "lib/base/dates.h"
#include "lib/base/vec.h"
#include "lib/model/record.h"

struct question {
    void *asker; /* NULL if it went while this was being read */
    struct ratelimit_member *member;
    Message *message;
    char *cluster;
};

struct history_reader {
    uv_loop_t *loop;
    struct store *store;
    const struct history_handlers *handlers;
    VEC(struct question) queue; /* oldest first */

    /* The thread reads the message and the cluster, and writes the frames. */
    bool is_reading;
    uv_work_t work;
    struct question current;
    struct buf frames;
};

static void question_done(struct question *question)
{
    record_free(question->message);
    free(question->cluster);
    *question = (struct question){0};
}

struct history_reader *history_reader_new(uv_loop_t *loop, struct store *store, const struct history_handlers *handlers)
{
    struct history_reader *reader = xcalloc(1, sizeof(*reader));
    *reader = (struct history_reader){.loop = loop, .store = store, .handlers = handlers, .work.data = reader};
    return reader;
}

void history_reader_free(struct history_reader *reader)
{
    if (!reader)
        return;
    assert(!reader->is_reading && reader->queue.count == 0);
    VEC_FREE(&reader->queue);
    free(reader);
}

static struct question *find_waiting(const struct history_reader *reader, const void *asker)
{
    VEC_EACH (question, &reader->queue)
        if (question->asker == asker)
            return question;
    return NULL;
}

static struct question take_out(struct history_reader *reader, struct question *entry)
{
    struct question question = *entry;
    reader->queue.count--;
    size_t behind = (size_t)(reader->queue.items + reader->queue.count - entry);
    memmove(entry, entry + 1, behind * sizeof(*entry));
    return question;
}

void history_reader_ask(struct history_reader *reader, void *asker, struct ratelimit_member *member,
                        const Message *question, const char *cluster)
{
    if (find_waiting(reader, asker))
        return;
    struct question entry = {
        .asker = asker,
        .member = member,
        .message = record_clone(question),
        .cluster = xstrdup(cluster),
    };
    VEC_PUSH(&reader->queue, entry);
}

void history_reader_forget(struct history_reader *reader, const void *asker)
{
    if (reader->current.asker == asker)
        reader->current.asker = NULL;
    struct question *entry = find_waiting(reader, asker);
    if (entry) {
        struct question question = take_out(reader, entry);
        question_done(&question);
    }
}

static void read_on_thread(uv_work_t *work)
{
    struct history_reader *reader = work->data;
    accounting_answer(reader->store, reader->current.message, reader->current.cluster, clock_wall_ms() / 1000,
                      &reader->frames);
}

static void after_read(uv_work_t *work, UNUSED int status)
{
    struct history_reader *reader = work->data;
    if (reader->current.asker)
        reader->handlers->answer(reader->current.asker, &reader->frames);
    buf_done(&reader->frames);
    question_done(&reader->current);
    reader->is_reading = false;
}

static struct question take_next(struct history_reader *reader)
{
    struct question *next = reader->queue.items;
    VEC_EACH (question, &reader->queue)
        if (ratelimit_last_turn(question->member) < ratelimit_last_turn(next->member))
            next = question;
    ratelimit_take_turn(next->member);
    return take_out(reader, next);
}

void history_reader_advance(struct history_reader *reader)
{
    while (!reader->is_reading && reader->queue.count) {
        struct question question = take_next(reader);
        if (ratelimit_holds_too_much(question.member)) {
            reader->handlers->refuse(question.asker);
            question_done(&question);
            continue;
        }
        reader->current = question;
        reader->is_reading = true;
        uv_queue_work(reader->loop, &reader->work, read_on_thread, after_read);
    }
}
