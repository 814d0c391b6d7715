/* Answering the questions about past jobs: ListHistory for sacct, and ListUsage for sreport and `berth usage`.
 *
 * It reads through the store's connection for the history, so one thread at a time may call it, beside the event loop
 * and the commits. The caller has already checked the question, and narrowed it to what the asker may see. */
#pragma once

#include "lib/store/store.h"
#include "lib/wire/message.pb-c.h"

/* Appends the answer as frames. The last of them is a Failure if the database cannot be read. */
void accounting_answer(struct store *store, const Message *question, const char *cluster, int64_t now,
                       struct buf *frames);
