/* Deleting old history.
 *
 * A purge goes through the jobs in order of id, a piece to a commit. A submission goes whole or not at all, and only
 * with what is its own: a spec stays for as long as any job has it. What the jobs used is kept, without their names,
 * commands and paths, so that reports do not change. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/store/store.h"

/* Set `before` and zero the rest. */
struct purge {
    int64_t before[PURGE_KINDS]; /* what had ended by then goes; 0 keeps all of that kind */
    bool has_begun, is_over;
    uint32_t next_id, last_id;
};

struct purge_terms {
    uint32_t last_job_id; /* that has been given out */
    void *context;
    /* For a job or array that must stay, whatever the store says of its age. */
    bool (*keeps)(void *context, uint32_t id);
    /* A sentence for the administrator, about a damaged record that is set aside. */
    void (*notice)(void *context, const char *text);
};

/* Adds the next piece to the batch, or nothing if it fails. No commit may be under way, and the batch must already hold
 * every job that has been given a new spec, or that spec is taken for unused. */
bool store_purge_piece(struct store *store, struct purge *purge, const struct purge_terms *terms, struct batch *batch,
                       struct error *err);
