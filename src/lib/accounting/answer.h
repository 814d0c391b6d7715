/* Answering the questions about past jobs: ListHistory and ReadKept for sacct, and ListUsage for sreport and
 * `berth usage`.
 *
 * An answer is worked out in turns, each of about a page of jobs, and holds nothing of the database between them. So
 * one thread can share itself out among any number. The caller has already checked the question, and narrowed it to
 * what the asker may see. */
#pragma once

#include "lib/store/store.h"
#include "lib/wire/message.pb-c.h"

struct accounting_answer;

/* It copies the question and the cluster's name, and does not touch the store yet. */
struct accounting_answer *accounting_answer_new(const Message *question, const char *cluster, int64_t now);
void accounting_answer_free(struct accounting_answer *answer);

/* Of the answers in one lane, only one at a time may take its turn. */
enum history_lane accounting_answer_lane(const struct accounting_answer *answer);
/* Appends frames, if it has any yet, and returns whether it needs another turn. The last frame is a Failure if the
 * database cannot be read. */
bool accounting_answer_take_turn(struct accounting_answer *answer, struct store *store, struct buf *frames);
