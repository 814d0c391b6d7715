/* A copy of a scheduler, on which to try what would happen. It borrows from the original, which must not change. */
#pragma once

#include "lib/sched/sched.h"

struct rehearsal;

/* Leaves out the jobs, running or waiting, whose ids are in the ascending list. */
struct rehearsal *rehearsal_new(const struct sched *sched, const struct numbers *without);
void rehearsal_free(struct rehearsal *rehearsal);
/* To put nodes and GPUs back in service, and to get shapes. */
struct sched *rehearsal_sched(struct rehearsal *rehearsal);

/* Queues the one job that is watched. The shapes are the original's. `judged` is NULL or one of them, which is then
 * taken not to be barred, and is the one that others may be ahead of. */
void rehearsal_watch(struct rehearsal *rehearsal, const struct sched_job *job, struct shape *const *shapes,
                     size_t count, const struct shape *judged, uint32_t priority, uint32_t id);
/* Starts all that can start now, and returns whether the watched job has. */
bool rehearsal_run(struct rehearsal *rehearsal, int64_t now);
/* After a run: appends the jobs that came before the watched one and may use its nodes or licences. Unless `all`, those
 * that wait for something else are left out. */
void rehearsal_list_ahead(const struct rehearsal *rehearsal, bool all, struct numbers *ids);
/* After a run: the reservation that keeps the watched job out, if it would not start even with no other waiting. */
const struct reserve *rehearsal_find_reserve(const struct rehearsal *rehearsal, int64_t now);
/* When the watched job starts if every job uses all its time: NEVER if that depends on one with no limit, and 0 if it
 * is too far ahead to work out. */
int64_t rehearsal_foresee(struct rehearsal *rehearsal, int64_t now);
/* What the watched job was given, or NULL. */
const struct holding *rehearsal_holding(const struct rehearsal *rehearsal);

/* Whether a job submitted now would start at once. The shape is the rehearsal's. After the first call, nothing else may
 * be done with the rehearsal. */
bool rehearsal_would_start(struct rehearsal *rehearsal, struct shape *shape, uint32_t priority, int64_t now);
