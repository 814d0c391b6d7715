/* The scheduler core: which waiting job starts, and on what.
 *
 * It is pure: events and the time go in, and decisions come out. Jobs that ask for the same thing under the same rules
 * share a shape, and each shape keeps its own ordered queue. Shapes that differ only in owner, time and memory share a
 * form. Once one of them has found no room, no longer and larger one can, so a pass tries only a few shapes of each
 * form, however many jobs wait, and yet starts the first that fits from any depth.
 *
 * Jobs start in order of partition tier, then priority, then id. The first jobs that are blocked in each partition
 * have particular CPUs and GPUs booked for the time when they can start; a later job goes ahead only if it ends before
 * then or keeps off them. */
#pragma once

#include "lib/sched/backfill/alloc.h"
#include "lib/sched/shape.h"

struct sched;

/* A reservation: its holding says what it has, and when. */
struct sched_reservation {
    const char *name;
    struct alloc alloc;
    bool maintenance; /* it also keeps out the jobs of other reservations */
    bool flexible;    /* its jobs may use other nodes too */
    size_t number;    /* the scheduler's */
};

/* Embedded in the caller's record of a job. Zeroed means neither waiting nor running. */
struct sched_job {
    struct ticket *tickets;
    size_t ticket_count;
    struct alloc *alloc;
    int64_t eligible_since, ages_since; /* set by the caller */
    int64_t holds_out_since;            /* for better links; 0 until it has turned a set down */
};

struct sched_starts {
    struct sched_job **items;
    size_t count, capacity;
};

/* What a run has done to a job that had started. */
struct preempt_action {
    struct sched_job *job;
    enum preempt_mode mode; /* OFF: it is no longer suspended */
    uint32_t for_job;
};

/* The cluster and the policy, which may be NULL, must outlive the scheduler and not change. No node is usable at
 * first. */
struct sched *sched_new(const struct cluster *cluster, struct policy *policy);
/* Every job must have been dequeued and released, and every shape put. */
void sched_free(struct sched *sched);

/* For tests: every pass then tries every shape on every node, and searches again for every booking. */
void sched_be_naive(struct sched *sched);
/* For tests: asserts the rules of the scheduler's books, such as that what is free is what is there less what is held.
 * It takes time in proportion to the nodes and the jobs. Call it between any two other calls. */
void sched_check(const struct sched *sched);

/* Words the refusal of a demand that does not fit `whole`, the empty cluster. Always returns false. */
typedef bool infeasible_explainer(const struct demand *demand, const struct pool *whole, const JobSpec *spec,
                                  struct error *err);
/* Without an explainer, such a refusal is ERR_NODE_CONFIG_UNAVAILABLE with no hint. */
void sched_explain_infeasible_with(struct sched *sched, infeasible_explainer *explainer);

/* Takes over the placement. Call before there are shapes or holdings. */
void sched_add_reservation(struct sched *sched, const struct sched_reservation *reserve);
/* NULL if there is none. */
const struct sched_reservation *sched_find_reservation(const struct sched *sched, const char *name);

/* NULL, with Slurm's words for the refusal, if the spec could not run even on an empty cluster. */
struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err);
/* For simulations, with a limit in seconds that lies within the spec's last minute. */
struct shape *sched_get_exact_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                                    uint32_t limit_s, struct error *err);
void sched_put_shape(struct sched *sched, struct shape *shape);

/* Half way, which leaves room for --nice in both directions. */
#define DEFAULT_PRIORITY 0x80000000U

/* The job will start under whichever shape can take it first. Higher priorities go first; the one that is given counts
 * only for shapes that have no merits. */
void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id);
void sched_dequeue(struct sched *sched, struct sched_job *job);
bool sched_is_queued(const struct sched_job *job);
/* Ranks fair shares and ages jobs. Call it before each run, when it does so only if that is cheap or has not been done
 * for a while; and `regardless` at sched_weighing_time(), or when the policy has been changed. */
void sched_weigh(struct sched *sched, double exactly, bool regardless);
/* NEVER if no job waits. */
int64_t sched_weighing_time(const struct sched *sched);
int64_t sched_weighed_at(const struct sched *sched);
uint32_t sched_priority(const struct sched *sched, const struct shape *shape, const struct sched_job *job,
                        uint32_t given);

/* Starts all that can start, and appends those jobs to `starts`. They are no longer queued, and have a holding. */
void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts);
/* Of the last run. */
const struct preempt_action *sched_preempt_actions(const struct sched *sched, size_t *count);
/* Whether anything has happened since the last run that could let a job start. */
bool sched_has_news(const struct sched *sched, int64_t now);
/* When there will be news though nothing else happens, or NEVER. */
int64_t sched_wake_time(const struct sched *sched);
/* A run books only as much as it must. This has the next one book all that it may. */
void sched_want_plan(struct sched *sched, int64_t now);
size_t sched_count_bookings(const struct sched *sched);
/* The earliest of the job's bookings, or NULL. Its start is NEVER if that depends on a job with no time limit. */
const struct alloc *sched_booking(const struct sched_job *job, int64_t *start);

/* Takes over a holding that was made before this scheduler was. */
void sched_adopt(struct sched *sched, struct sched_job *job, const struct alloc *alloc);
void sched_release(struct sched *sched, struct sched_job *job);
void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end);
/* A suspended job's CPUs go to others. When it resumes, it shares them until those jobs end. */
void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend);
void sched_set_usable(struct sched *sched, uint32_t node, bool usable);
/* No job starts on these. Those that have them keep them. */
void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus);

/* Why a queued job was left waiting by the last run. */
Reason sched_why(const struct sched_job *job);

struct pending_cause {
    Reason reason;
    const struct shape *shape; /* the one of the job's that this is about; NULL if the job is not queued */
    const struct limit *limit; /* with OverLimit */
    /* With ReqNodeNotAvail: */
    bool lacks_gpus;                             /* GPUs that are out of service are the only cause */
    const struct sched_reservation *kept_out_by; /* or NULL */
};

struct pending_cause sched_pending_cause(const struct sched_job *job);
/* The last of these that kept any job from starting in the last run. */
enum hindrance { HINDERED_BY_ROOM, HINDERED_BY_LIMITS, HINDERED_BY_PLAN, HINDERED_BY_LINKS };
enum hindrance sched_hindrance(const struct sched *sched);
/* When the job will settle for worse links; 0 unless it has turned a set down. */
int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape);
/* When running jobs and reservations will have made room for the shape, and where; false if they never will. The jobs
 * that wait are left out of account. */
bool sched_foresee(struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement);

/* How a limit stands against one more job of a shape. */
struct overdraft {
    const struct limit *limit;
    double used, wanted;
    const struct counter *counter; /* NULL for a limit on each job */
    uint32_t counter_number;
    bool has_other_types; /* the limit is on a type of GPU that the job did not name */
};

/* False if the job keeps the limit. */
bool sched_overdraft(const struct sched *sched, const struct shape *shape, const struct limit *limit, int64_t now,
                     struct overdraft *overdraft);

const struct pool *sched_free_on(const struct sched *sched, uint32_t node);
/* All that the node has, without the GPUs that are out of service. */
const struct pool *sched_serving_on(const struct sched *sched, uint32_t node);
bool sched_is_usable(const struct sched *sched, uint32_t node);
const struct alloc *const *sched_allocs(const struct sched *sched, size_t *count);
/* For a job of the shape that started now. */
uint64_t sched_licenses_free(const struct sched *sched, const struct shape *shape, size_t license, int64_t now);
uint64_t sched_licenses_used(const struct sched *sched, size_t license);
