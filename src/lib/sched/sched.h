/* sched: which waiting job starts, and on what. The controller and `berth sim` drive it by this and whatif.h.
 *
 * The scheduler is pure: events and the time go in, and decisions come out. A caller gets a shape for each job and
 * partition, queues the job, and calls sched_run() for as long as sched_has_news().
 *
 * Jobs start in order of partition tier, then priority, then id. The first jobs that are blocked in each partition have
 * particular CPUs and GPUs booked for the time when they can start. A later job goes ahead only if it ends before then
 * or keeps off them. A run starts the first job that fits from any depth of the queue, and yet tries only a few.
 *
 * The rules are in pass/pass.h. The folders, from the bottom up, are:
 *
 *   place/     one request on given free resources: which nodes, GPUs and cores
 *   books/     what each node has, and what is held, booked and reserved there
 *   shape/     what jobs ask for, shared among those that ask alike
 *   queue/     the waiting jobs in order, and what is known of each shape's
 *   backfill/  what is free over a span of time, limits, and the bookings of blocked jobs
 *   caches/    answers that a pass need not work out again
 *   preempt/   making room by force
 *   pass/      the decisions, and the reasons for them */
#pragma once

#include "lib/sched/decisions.h"
#include "lib/sched/shape/shape.h"

struct sched;
struct sched_parts;

/* The cluster and the policy, which may be NULL, must outlive the scheduler, and it must be told of changes. No node is
 * usable at first. */
struct sched *sched_new(const struct cluster *cluster, struct policy *policy);
/* Also frees the shapes, tickets and allocs that are left. It does not clear the jobs that point to them. */
void sched_free(struct sched *sched);

/* Without an explainer, the refusal of a job that does not fit the empty cluster is ERR_NODE_CONFIG_UNAVAILABLE with no
 * hint. */
void sched_explain_infeasible_with(struct sched *sched, infeasible_explainer *explainer);

/* For tests: every pass then tries every shape on every node, and searches again for every booking. Call it before
 * there are shapes. */
void sched_be_naive(struct sched *sched);
/* For tests: asserts the rules of the books, the queue and the bookings, such as that what is free is what is there
 * less what is held. It takes time in proportion to the nodes and the jobs. Call it between any two other calls. */
void sched_check(const struct sched *sched);
/* For tests: whether a new scheduler would give the spec such a shape; or none, if `shape` is NULL. */
bool sched_would_make_shape(const struct sched *sched, const struct partition *partition, const JobSpec *spec,
                            const struct shape *shape);

/* ---- Nodes and reservations ---- */

void sched_set_usable(struct sched *sched, uint32_t node, bool usable);
/* Every node is awake at first. A job starts at once on a usable node that is not, and the caller wakes that. */
void sched_set_sleep(struct sched *sched, uint32_t node, enum node_sleep sleep);
/* No job starts on these GPUs. The jobs that have them keep them. */
void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus);

/* ---- Changes in place ----
 *
 * None of these takes time for the jobs that wait. If a change bears on a job's shapes, the caller outdates the shapes,
 * and queues that job under new ones before the next run. */

/* Takes over the placement. One that has the same name already is changed. */
void sched_put_reservation(struct sched *sched, const struct sched_reservation *reservation);
void sched_end_reservation(struct sched *sched, const char *name);
/* Nodes' weights or GPUs have changed. The jobs on a node whose GPUs have must be released first, and adopted again. */
void sched_renew_nodes(struct sched *sched);
/* Call after policy_update(). */
void sched_renew_policy(struct sched *sched, double now);
/* For a running job. */
void sched_set_assoc_policy(struct sched *sched, struct sched_job *job, const struct assoc_policy *assoc_policy);
/* From now on sched_get_shape() makes new shapes, in place of giving those that there are. */
void sched_outdate_shapes(struct sched *sched);
/* Call once no shape is left that names a reservation that has ended. */
void sched_forget_reservations(struct sched *sched);

/* ---- Shapes ---- */

/* NULL, with Slurm's words for the refusal, if the spec could not run even on an empty cluster. */
struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err);
/* For simulations, with a limit in seconds that lies within the spec's last minute. */
struct shape *sched_get_exact_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                                    uint32_t limit_s, struct error *err);
/* The one shape under which a heterogeneous job waits; see shape/het.h. Each of its components, of which there are at
 * least two, must have a shape. NULL, with the refusal, if they could not run together even on an empty cluster. */
struct shape *sched_get_het_shape(struct sched *sched, const struct het_component *components, size_t count,
                                  struct error *err);
/* Once for each get. A shape must be held for as long as a job waits under it. */
void sched_put_shape(struct sched *sched, struct shape *shape);

/* ---- Jobs that wait ---- */

/* Half way, which leaves room for --nice in both directions. */
#define DEFAULT_PRIORITY 0x80000000U

/* The job will start under whichever shape can take it first; barred shapes are left out. Higher priorities go first,
 * and the one that is given counts only for shapes that have no priority factors. A job that is queued already is moved
 * if need be.
 *
 * A heterogeneous job is queued by its first component, under its one shape, and the others have the ids that follow.
 * Every other call takes any of the components. They all start in one run. */
void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id);
/* Does nothing for a job that is not queued. */
void sched_dequeue(struct sched *sched, struct sched_job *job);
bool sched_is_queued(const struct sched_job *job);

/* Ranks fair shares and ages jobs. Call it before each run, when it does so only if that is cheap or has not been done
 * for a while; and `regardless` at sched_weighing_time(), or when past use has been cleared. */
void sched_weigh(struct sched *sched, double now, bool regardless);
/* NEVER if no job waits. */
int64_t sched_weighing_time(const struct sched *sched);
int64_t sched_weighed_at(const struct sched *sched);
uint32_t sched_priority(const struct sched *sched, const struct shape *shape, const struct sched_job *job,
                        uint32_t given);

/* ---- Runs ---- */

/* Whether anything has happened since the last run that could let a job start. */
bool sched_has_news(const struct sched *sched, int64_t now);
/* When there will be news though nothing else happens, or NEVER. */
int64_t sched_wake_time(const struct sched *sched);
/* A run books only as much as it must. This has the next one book all that it may. */
void sched_want_plan(struct sched *sched, int64_t now);
/* Starts all that can start, and appends those jobs to `starts`. They are no longer queued, and have an alloc. */
void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts);
/* From now on a run stops when it has started so many jobs, and leaves news. */
void sched_bound_starts(struct sched *sched, size_t most);
/* Of the last run. */
const struct preempt_action *sched_preempt_actions(const struct sched *sched, size_t *count);
/* The last in the enum that kept any job from starting in the last run. */
enum hindrance sched_hindrance(const struct sched *sched);

/* ---- Jobs that have started ---- */

/* Takes over the memory of an alloc that was made before this scheduler was. */
void sched_adopt(struct sched *sched, struct sched_job *job, const struct alloc *alloc);
/* Does nothing for a job that has no alloc. */
void sched_release(struct sched *sched, struct sched_job *job);
void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end);
/* A suspended job's CPUs go to others. When it resumes, it shares them until those jobs end. */
void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend);

/* ---- Questions, which change no decision ---- */

/* Why a queued job was left waiting by the last run: in full, and the reason alone. */
struct pending_cause sched_pending_cause(const struct sched_job *job);
Reason sched_why(const struct sched_job *job);
/* The earliest of the job's bookings, or NULL. Its start is NEVER if that depends on a job with no time limit. */
const struct alloc *sched_booking(const struct sched_job *job, int64_t *start);
size_t sched_count_bookings(const struct sched *sched);
/* When the job will settle for worse links; 0 unless it has turned a set down. */
int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape);
/* When running jobs and reservations will have made room for the shape, and where; false if they never will. The jobs
 * that wait are left out of account. */
bool sched_foresee(struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement);
/* Whether a heterogeneous job's components fit together. */
bool sched_het_fits(const struct sched *sched, const struct shape *shape, enum strictness strictness,
                    struct het_ground ground);
/* False if one more job of the shape would keep the limit. `excess` is filled in either way. */
bool sched_find_excess(const struct sched *sched, const struct shape *shape, const struct limit *limit, int64_t now,
                       struct limit_excess *excess);

bool sched_is_usable(const struct sched *sched, uint32_t node);
/* Whether a job that waits has a booking on the node that begins by then. */
bool sched_is_booked(const struct sched *sched, uint32_t node, int64_t by);
const struct pool *sched_free_on(const struct sched *sched, uint32_t node);
/* All that the node has, without the GPUs that are out of service. */
const struct pool *sched_serving_on(const struct sched *sched, uint32_t node);
/* Takes from `pool` what the running jobs there keep from a job of the shape, under those rules of books/occupancy.h.
 * `without` has the ascending ids of jobs to leave out, or is NULL. */
void sched_take_held(const struct sched *sched, const struct shape *shape, unsigned rules, uint32_t node,
                     const struct numbers *without, struct pool *pool);
/* Whether any of those rules can make a difference to such a job. */
bool sched_has_terms_for(const struct sched *sched, const struct shape *shape);
/* Of the running jobs. */
const struct alloc *const *sched_allocs(const struct sched *sched, size_t *count);
/* NULL if there is none. */
const struct sched_reservation *sched_find_reservation(const struct sched *sched, const char *name);
/* For a job of the shape that started now. */
uint64_t sched_licenses_free(const struct sched *sched, const struct shape *shape, size_t license, int64_t now);
uint64_t sched_licenses_used(const struct sched *sched, size_t license);

/* ---- For whatif.c ---- */

/* One that borrows the other's shapes and queue. Its runs stop short once they have taken that much effort. */
struct sched *sched_new_borrower(struct sched *original, uint64_t effort);
const struct sched_parts *sched_parts_of(const struct sched *sched);
/* Why the first job of the shape waits. */
struct pending_cause sched_shape_cause(const struct sched *sched, struct shape *shape);
