/* whatif: tries what would happen, with the scheduler's own code, so that an explanation or a forecast cannot disagree
 * with a decision.
 *
 * A what-if has books and bookings of its own, copied in time that grows with the nodes and the running jobs. It
 * borrows the queue: a waiting job is given a stand-in only when a pass comes to it, and every job is back in its place
 * when the what-if is freed. So the length of the queue costs nothing. Meanwhile the scheduler may be asked for shapes
 * and about its nodes and running jobs, and nothing else; it has one what-if at a time.
 *
 * A what-if gives up when it has done a few milliseconds' work, or some tens if the queue is short. That is
 * counted, and not timed. */
#pragma once

#include "lib/sched/sched.h"

struct whatif;

/* The jobs that a what-if does without. Zeroed means none. */
struct whatif_omissions {
    struct numbers running; /* their ids, ascending */
    VEC(struct sched_job *) waiting;
};

void whatif_omissions_done(struct whatif_omissions *omissions);
/* Does nothing for a job that is not queued. It may be a copy of the one that is. */
void whatif_omit_waiting(struct whatif_omissions *omissions, const struct sched_job *job);

struct whatif *whatif_new(struct sched *sched, const struct whatif_omissions *without);
void whatif_free(struct whatif *whatif);

/* To put nodes and GPUs back in service. */
struct sched *whatif_sched(struct whatif *whatif);

/* Queues a copy of the one job that is watched, which must have been left out if it waits. The shapes must outlast the
 * what-if. `judged` is NULL or one of them, which is then taken not to be barred, and is the one that other jobs may be
 * ahead of. */
void whatif_watch(struct whatif *whatif, const struct sched_job *job, struct shape *const *shapes, size_t count,
                  const struct shape *judged, uint32_t priority, uint32_t id);

/* Starts all that can start now, and returns whether the watched job has. */
bool whatif_run(struct whatif *whatif, int64_t now);
bool whatif_has_given_up(const struct whatif *whatif);

enum { MAX_LISTED_AHEAD = 1000 };

/* After a run: adds the jobs that came before the watched one and may use its nodes or licences to `ahead`, and their
 * ids to `ids`. Unless `all`, those that wait for something else are left out. False if it stopped with
 * MAX_LISTED_AHEAD ids, or for having looked at too many, and there may be more. */
bool whatif_list_ahead(struct whatif *whatif, bool all, struct whatif_omissions *ahead, struct numbers *ids);
/* After a run: the reservation that keeps the watched job out, if that would not start even with no other waiting. */
const struct sched_reservation *whatif_find_reservation(const struct whatif *whatif, int64_t now);

/* When the watched job starts if every job uses all its time: NEVER if that depends on one with no limit, and 0 if it
 * is too far ahead to work out. If the what-if gives up once the job is booked, it is the time of that. */
int64_t whatif_foresee(struct whatif *whatif, int64_t now);
/* What the watched job was given; if the what-if has given up, what is booked for it; or NULL. */
const struct alloc *whatif_alloc(const struct whatif *whatif);
/* The same for one component, if the job is heterogeneous. */
const struct alloc *whatif_component_alloc(const struct whatif *whatif, size_t index);

/* Whether a job submitted now would start at once. After the first call, the what-if is good only for more such calls,
 * with the same time. */
bool whatif_would_start(struct whatif *whatif, struct shape *shape, uint32_t priority, int64_t now);
