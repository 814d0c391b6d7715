/* Answering questions about past jobs, on threads, so that the loop never waits for them.
 *
 * Each lane of the history has a thread, which its questions share in short turns. The next turn goes to the oldest
 * question of the user who has gone longest without one. */
#pragma once

#include "daemon/controller/server/ratelimit.h"
#include "lib/store/store.h"
#include "lib/wire/message.pb-c.h"

struct history_reader;

struct history_handlers {
    /* Whether it has read enough of what it was sent to be sent more. */
    bool (*has_room)(void *asker);
    /* Takes the frames out of the buffer. */
    void (*answer)(void *asker, struct buf *frames);
    /* Its turn has come, and its user has too much unread. */
    void (*refuse)(void *asker);
};

struct history_reader *history_reader_new(uv_loop_t *loop, struct store *store,
                                          const struct history_handlers *handlers);
/* Every asker must have gone. It waits for the turns that are under way. */
void history_reader_free(struct history_reader *reader);

/* It copies the question. An asker that is still owed an answer gets no second. */
void history_reader_ask(struct history_reader *reader, void *asker, struct ratelimit_member *member,
                        const Message *question, const char *cluster);
/* For an asker that has gone. */
void history_reader_forget(struct history_reader *reader, const void *asker);
/* Starts the next turn in each lane that has none under way. */
void history_reader_advance(struct history_reader *reader);
