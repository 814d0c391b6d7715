/* Which controller leads, and so has the store.
 *
 * With SQLite there is only one. With PostgreSQL each stands by until it wins the database's lock. One that then loses
 * the lead runs itself afresh, as a standby, so that nothing of what it believed is left. */
#pragma once

#include "daemon/controller/server/run_as.h"
#include "lib/model/cluster.h"
#include "lib/store/store.h"

struct election;

/* It borrows both. */
struct election *election_new(const struct server_options *options, struct run_as *run_as);
/* Closes the store. */
void election_free(struct election *election);

/* Opens the store and loads the config, after standing by for as long as another controller leads. The config's
 * problems go to `berth up` while that is listening, and then to the log. */
struct cluster *election_win(struct election *election, struct error *err);

/* Both are for after the win. The URL is "" for SQLite. */
struct store *election_store(const struct election *election);
const char *election_store_url(const struct election *election);

/* Returns only if this controller still leads. Call it before anything leaves the process. */
void election_check(struct election *election);
/* From now on a controller that has lost the lead exits, and does not stand by. */
void election_retire(struct election *election);
