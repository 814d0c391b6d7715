/* Mending the jobs whose specs have been lost.
 *
 * Release 0.1.0's purge could delete a spec that other jobs still had, and its id could then go to another user's. So a
 * database from that release has the counter COUNTER_SPECS_UNCHECKED until every job in it has been checked once. */
#pragma once

#include "lib/store/store.h"

/* How to complete a spec that is made from what is left, as store_visitor.complete_spec does. */
struct spec_completer {
    void *context;
    void (*complete)(void *context, JobSpec *spec);
};

/* A heap spec for a job whose own is lost; `note` says how. NULL if the database cannot be read. */
JobSpec *repair_rebuild_spec(struct store *store, const Job *job, uint32_t uid, const char *note,
                             const struct spec_completer *completer, struct error *err);

/* Does that check if it is still to be done, in one commit. Each job that has no spec, or another user's, gets a
 * rebuilt one and is held if it waits. Appends their ids, in order. */
bool repair_after_old_purges(struct store *store, const struct spec_completer *completer, struct numbers *ids,
                             struct error *err);
