/* Answering questions about past jobs, on a thread, so that the loop never waits for them.
 *
 * One is read at a time, which leaves the pool's other thread for commits. The next is the oldest question of the user
 * who has gone longest without an answer. */
#pragma once

#include "daemon/controller/server/ratelimit.h"
#include "lib/store/store.h"
#include "lib/wire/message.pb-c.h"

struct history_reader;

struct history_handlers {
    /* Takes the frames out of the buffer. */
    void (*answer)(void *asker, struct buf *frames);
    /* Its turn has come, and its user has too much unread. */
    void (*refuse)(void *asker);
};

struct history_reader *history_reader_new(uv_loop_t *loop, struct store *store,
                                          const struct history_handlers *handlers);
/* Not before the loop has been run to its end, since a read may be under way. */
void history_reader_free(struct history_reader *reader);

/* It copies the question. An asker that already has one waiting gets no second. */
void history_reader_ask(struct history_reader *reader, void *asker, struct ratelimit_member *member,
                        const Message *question, const char *cluster);
/* For an asker that has gone. */
void history_reader_forget(struct history_reader *reader, const void *asker);
/* Starts on the next question, unless one is being read. */
void history_reader_advance(struct history_reader *reader);
