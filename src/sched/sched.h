/* The scheduler core: which waiting job starts, and on what.
 *
 * It is pure: events and the time go in, and decisions come out. Jobs that ask for the same thing share a shape, and
 * each shape keeps its own ordered queue, so a pass costs one test for each shape, however many jobs wait.
 *
 * Jobs start in order of partition tier, then priority, then id. The first job that is blocked in each partition has
 * particular CPUs and GPUs set aside for the time when it can start; a later job goes ahead only if it ends before
 * then or keeps off them. */
#pragma once

#include "base/heap.h"
#include "sched/place.h"

struct sched;

/* What is known of a demand, as of some values of the scheduler's change counters. */
struct trial {
    uint64_t failed_at, reachable_at;
    bool reachable, lacks_gpus;
};

/* A demand that jobs can queue for. Shared and counted. */
struct shape {
    struct demand demand;
    struct placement smallest; /* on an empty cluster */
    Reason barred;             /* by the partition's state or limits, or None */
    bool lacks_gpus;           /* when it waits for ReqNodeNotAvail: GPUs that are out of service are the only cause */

    /* The rest is the scheduler's. */
    struct buf key;
    size_t users;
    struct heap tickets;
    struct heap_item turn;
    Reason waiting_for;
    struct demand eased; /* with links only preferred; borrows from `demand` */
    struct trial trial, eased_trial;
    int64_t offered_since; /* a set with worse links has been free for it ever since; or 0 */
};

/* What a running job has. */
struct holding {
    struct placement placement;
    struct license_want licenses[MOST_LICENSE_KINDS];
    const struct shape *shape; /* that it started under; valid only while the caller holds that shape */
    int64_t end;               /* or NEVER */
    bool lends_cpus;           /* while it is suspended */
    uint32_t job_id;
    /* The scheduler's. */
    struct sched_job *job;
    size_t index;
};

/* What the part keeps from other jobs just now. */
struct pool holding_withheld(const struct holding *holding, const struct part *part);

/* Embedded in the caller's record of a job. Zeroed means neither waiting nor running. */
struct sched_job {
    struct ticket *tickets;
    size_t ticket_count;
    struct holding *holding;
    int64_t eligible_since;  /* set by the caller */
    int64_t holds_out_since; /* for better links; 0 until it has turned a set down */
};

struct sched_starts {
    struct sched_job **items;
    size_t count, room;
};

/* The cluster must outlive the scheduler and not change. No node is usable at first. */
struct sched *sched_new(const struct cluster *cluster);
/* Every job must have been dequeued and released, and every shape put. */
void sched_free(struct sched *sched);

/* NULL, with Slurm's words for the refusal, if the spec could not run even on an empty cluster. */
struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err);
void sched_put_shape(struct sched *sched, struct shape *shape);

/* The job will start under whichever shape can take it first. Higher priorities go first. */
void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id);
void sched_dequeue(struct sched *sched, struct sched_job *job);

/* Starts all that can start, and appends those jobs to `starts`. They are no longer queued, and have a holding. */
void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts);
/* Whether anything has happened since the last run that could let a job start. */
bool sched_has_news(const struct sched *sched, int64_t now);
/* When there will be news though nothing else happens, or NEVER. */
int64_t sched_wake_time(const struct sched *sched);

/* Takes over a holding that was made before this scheduler was. */
void sched_adopt(struct sched *sched, struct sched_job *job, const struct holding *holding);
void sched_release(struct sched *sched, struct sched_job *job);
void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end);
/* A suspended job's CPUs go to others. When it resumes, it shares them until those jobs end. */
void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend);
void sched_set_usable(struct sched *sched, uint32_t node, bool usable);
/* No job starts on these. Those that have them keep them. */
void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus);

/* Why a queued job was left waiting by the last run. */
Reason sched_why(const struct sched_job *job);
/* When the job will settle for worse links; 0 unless it has turned a set down. */
int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape);
/* Whether no job that asks for the same comes before it. */
bool sched_is_first(const struct sched_job *job);
/* When running jobs will have made room for the shape, and where; false if its nodes are out of service. */
bool sched_foresee(const struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement);

const struct pool *sched_free_on(const struct sched *sched, uint32_t node);
/* All that the node has, without the GPUs that are out of service. */
const struct pool *sched_serving_on(const struct sched *sched, uint32_t node);
bool sched_is_usable(const struct sched *sched, uint32_t node);
const struct holding *const *sched_holdings(const struct sched *sched, size_t *count);
uint64_t sched_licenses_used(const struct sched *sched, size_t license);
