#include "daemon/controller/reservations/draft.h"

void draft_done(struct draft *draft)
{
    record_free(draft->next);
    words_done(&draft->nodes);
    arena_done(&draft->arena);
}
