/* The cluster's memory: live jobs and their history, in one database, which is a SQLite file or PostgreSQL.
 *
 * This module opens the database, says who may write to it, and commits. batch.h gathers changes; load.h, lookup.h and
 * history.h read them back; purge.h deletes what is old.
 *
 * The database keeps these rules itself, and refuses a commit that would break one:
 * - every job, and every earlier attempt of a job, has its spec;
 * - every attempt and every step has its job.
 *
 * A store has three connections, so that three threads can work at once: one commits, one reads the history, and the
 * event loop makes the other calls. */
#pragma once

#include "lib/base/error.h"
#include "lib/store/batch.h"

struct store;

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

/* Returns once the batch is on disk. If it fails, none of the batch is stored. */
bool store_commit(struct store *store, const struct batch *batch, struct error *err);

/* The rest is for the store's other modules. */

/* The connection that commits; the event loop's; and the one for the history. */
struct db *store_writer(struct store *store);
struct db *store_reader(struct store *store);
struct db *store_history_reader(struct store *store);
/* What to call it in a message: the file's path, or "the StateStore", since a URL may hold a password. */
const char *store_name(const struct store *store);
