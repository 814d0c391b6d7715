/* whatif: a copy of a scheduler, on which to try what would happen.
 *
 * The copy runs the same code as the original, so an explanation or a forecast cannot disagree with a decision. Making
 * one takes time in proportion to the nodes and the jobs. It borrows from the original, which must not change while the
 * copy lives. */
#pragma once

#include "lib/sched/sched.h"

struct whatif;

/* Leaves out the jobs, running or waiting, whose ids are in the ascending list. */
struct whatif *whatif_new(const struct sched *sched, const struct numbers *without);
void whatif_free(struct whatif *whatif);
/* To put nodes and GPUs back in service, and to get shapes. */
struct sched *whatif_sched(struct whatif *whatif);

/* Queues a copy of the one job that is watched. The shapes are another scheduler's. `judged` is NULL or one of them,
 * which is then taken not to be barred, and is the one that other jobs may be ahead of. */
void whatif_watch(struct whatif *whatif, const struct sched_job *job, struct shape *const *shapes, size_t count,
                  const struct shape *judged, uint32_t priority, uint32_t id);
/* Starts all that can start now, and returns whether the watched job has. */
bool whatif_run(struct whatif *whatif, int64_t now);
/* After a run: appends the jobs that came before the watched one and may use its nodes or licences. Unless `all`, those
 * that wait for something else are left out. */
void whatif_list_ahead(const struct whatif *whatif, bool all, struct numbers *ids);
/* After a run: the reservation that keeps the watched job out, if that would not start even with no other waiting. */
const struct sched_reservation *whatif_find_reservation(const struct whatif *whatif, int64_t now);
/* When the watched job starts if every job uses all its time: NEVER if that depends on one with no limit, and 0 if it
 * is too far ahead to work out. */
int64_t whatif_foresee(struct whatif *whatif, int64_t now);
/* What the watched job was given, or NULL. */
const struct alloc *whatif_alloc(const struct whatif *whatif);

/* Whether a job submitted now would start at once. The shape is from whatif_sched(). After the first call, the copy is
 * good only for more such calls, with the same time. */
bool whatif_would_start(struct whatif *whatif, struct shape *shape, uint32_t priority, int64_t now);
