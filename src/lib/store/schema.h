/* The store's tables, as the migrations that make them.
 *
 * Each row has a `record`, which is a packed protobuf record. Its other columns repeat what statements select by.
 *
 *     specs        what was asked for, by an id of its own     documents    Accounts, Reservations, Network, Recovery
 *     jobs         the latest attempt of each; refers to specs  nodes        their states
 *     attempts     the earlier ones; refer to jobs and specs    amendments   changes made with scontrol, in order
 *     steps        refer to jobs                                meters       past use, for fair share and limits
 *     payloads     scripts and environments                     outages      times when a node was down or reserved
 *     purged_runs  what purged jobs used                        capacities   what a node had, and when
 *     set_aside    damaged records, kept for a person to see    counters     single numbers, with no record
 *
 * `payloads` has no foreign key. A payload is large, and is deleted in its own time, before or after its job.
 * kept.h tells of the rows there that outlast MinJobAge. */
#pragma once

#include <stdint.h>

#include "lib/store/db/migrations.h"

/* The end_time of what has not ended, so that one range of an index holds everything live. */
#define NOT_ENDED INT64_MAX

/* A format means the same tables in both. */
extern const struct migrations sqlite_migrations, postgres_migrations;

/* A script that makes a SQLite database of the last format keep its foreign keys, as the migration to format 4 does. */
extern const char sqlite_mend_references[];
