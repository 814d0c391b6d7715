#include "lib/accounting/answer.h"

#include "lib/store/internal.h"

void accounting_answer(struct store *store, const Message *question, const char *cluster, int64_t now,
                       struct buf *frames)
{
    if (question->body_case == MESSAGE__BODY_LIST_USAGE)
        store_answer_usage(store, question->list_usage, now, frames);
    else
        store_answer_history(store, question->list_history, cluster, frames);
}
