/* Deleting old history.
 *
 * A purge goes through the jobs in order of id, a piece to a commit. A submission goes whole or not at all, and only
 * with what is its own: a spec stays for as long as any job has it. What the jobs used is kept, without their names,
 * commands and paths, so that reports do not change. A crontab's job, which has no end, loses its old runs. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/store/store.h"

/* Set `before` and zero the rest. */
struct purge {
    int64_t before[PURGE_KINDS]; /* what had ended by then goes; 0 keeps all of that kind */
    bool has_begun, has_done_recurring, has_done_transactions, is_over;
    uint32_t next_id, last_id, next_recurring_id, last_transaction;
    int64_t next_spec_id;
};

struct purge_terms {
    uint32_t last_job_id; /* that has been given out */
    uint32_t limit_id;    /* no job or array that begins after it is dealt with yet */
    struct numbers kept;  /* in order: the ids from `next_id` up to that limit which must stay, whatever their age */
};

/* Puts the next piece in an empty batch, which is of no use if it fails. It counts the damaged records that it sets
 * aside. The last piece must have been committed. This one must be committed no earlier than any job that has been
 * given a new spec, or that spec is taken for unused. */
bool store_purge_piece(struct store *store, struct purge *purge, const struct purge_terms *terms, struct batch *batch,
                       size_t *damaged, struct error *err);
