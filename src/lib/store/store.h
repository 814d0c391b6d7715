/* The cluster's memory: live jobs and their history, in one database, which is a SQLite file or PostgreSQL.
 *
 * This module opens the database, says who may write to it, and commits. batch.h gathers changes; load.h, lookup.h and
 * history.h read them back; purge.h deletes what is old.
 *
 * The database keeps these rules itself, and refuses a commit that would break one:
 * - every job, and every earlier attempt of a job, has its spec;
 * - every attempt and every step has its job.
 *
 * A store has several connections, so that as many threads can work at once: one commits, one loads, looks up and
 * prepares purges, and one for each lane reads the history. */
#pragma once

#include <stdatomic.h>

#include "lib/base/error.h"
#include "lib/store/batch.h"

struct store;

/* Questions about the history that name their jobs need not wait for those that search it. */
enum history_lane { LANE_OF_NAMED_JOBS, LANE_OF_SEARCHES, HISTORY_LANES };

/* Whether the place is a PostgreSQL URL, and not a file's path. */
bool store_is_shared(const char *place);
/* Whether opening it could make a TCP connection. True too for a URL that cannot be read. */
bool store_uses_tcp(const char *place);

/* Between them, these two create or migrate the database. One that is damaged, or from a newer Berth, is refused and
 * left as it is. Only a store that has won the lead may commit; one that is not shared always wins. */
struct store *store_open(const char *place, struct error *err);
enum lead { LEAD_WON, LEAD_IS_TAKEN, LEAD_FAILED };
enum lead store_lead(struct store *store, struct error *err);
void store_close(struct store *store);

/* Whether no other controller can have taken over yet. Once it is false, tell nobody anything more: even a commit that
 * failed may have been stored. It must be asked at least once a minute. */
bool store_leads(struct store *store);
/* Higher for each new leader; 0 for a store that is not shared. */
uint64_t store_epoch(const struct store *store);

/* A SQLite file that is large is opened without a look at all its pages, which would take ever longer. These make up
 * for that while the store is in use. The second reads the whole file, on any thread, and is called at most once. If it
 * fails with ERR_STORE_DAMAGED, the store must be closed, and will not open again until it has been mended. It gives
 * up, and succeeds, once `*is_unwanted` is set. */
bool store_is_unchecked(const struct store *store);
bool store_check_pages(struct store *store, const atomic_bool *is_unwanted, struct error *err);

/* Returns once the batch is on disk. If it fails, none of the batch is stored. */
bool store_commit(struct store *store, const struct batch *batch, struct error *err);

/* The rest is for the store's other modules. */

/* The connection that commits; the one for loading, look-ups and purges; and those for the history. */
struct db *store_writer(struct store *store);
struct db *store_reader(struct store *store);
struct db *store_history_reader(struct store *store, enum history_lane lane);
/* What to call it in a message: the file's path, or "the StateStore", since a URL may hold a password. */
const char *store_name(const struct store *store);
