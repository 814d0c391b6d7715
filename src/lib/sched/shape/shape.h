/* shape: what a job asks for in one partition, under one association's rules.
 *
 * Jobs that ask alike share one shape, so an array of a million tasks is checked and sized once. A shape never changes
 * after it is made. It lasts until its last user puts it back.
 *
 * The table assumes that a shape follows from the request, the user, the association's rules, the job's own adjustments
 * of priority, and the nodes that the spec names. Whoever changes what those mean calls shape_table_outdate(). */
#pragma once

#include "lib/policy/priority.h"
#include "lib/sched/books/alloc.h"
#include "lib/sched/shape/footprint.h"
#include "lib/sched/shape/het.h"
#include "lib/sched/shape/shape_size.h"
#include "lib/sched/shape/strictness.h"
#include "lib/sched/side_table.h"

struct books_view;
struct shape;

const struct partition *shape_partition(const struct shape *shape);
const struct request *shape_request(const struct shape *shape);
const struct demand *shape_demand(const struct shape *shape);
/* The demand without the links or switches that the shape's jobs hold out for. */
const struct demand *shape_relaxed_demand(const struct shape *shape);
/* What one of the shape's jobs would get on an empty cluster. */
const struct footprint *shape_smallest(const struct shape *shape);
/* Fills an empty list with what one of the shape's jobs asks for. */
void shape_list_tres(const struct shape *shape, struct tres_list *list);
/* NULL if the scheduler has no policy. */
const struct assoc_policy *shape_assoc_policy(const struct shape *shape);
/* NULL if the shape's jobs name none. */
const struct sched_reservation *shape_reservation(const struct shape *shape);
struct tenant shape_tenant(const struct shape *shape);
/* NULL if the shape's jobs come with a priority. */
const struct priority_factors *shape_priority_factors(const struct shape *shape);
/* Why the partition or a limit would never let the shape's jobs start; or None. */
Reason shape_bar(const struct shape *shape);
/* NULL unless the bar is OverLimit. */
const struct limit *shape_barring_limit(const struct shape *shape);
/* NULL unless it is the shape of a whole heterogeneous job. The facts above are then those of the member that it goes
 * by, except for the bar. */
const struct het *shape_het(const struct shape *shape);
/* 1 for any other job. */
size_t shape_count_components(const struct shape *shape);
/* The shapes of all its components; NULL after the last. Any other shape is its own one member. */
struct shape *shape_member(const struct shape *shape, size_t index);

#define EACH_MEMBER(member, whole)                                                                                     \
    for (size_t at_ = 0, more_ = 1; more_; more_ = 0)                                                                  \
        for (struct shape * member; (member = shape_member(whole, at_)); at_++)

/* ---- The rest is for the scheduler's own modules ---- */

const struct demand *shape_demand_at(const struct shape *shape, enum strictness strictness);
/* How long the shape's jobs hold out before they relax their demand; 0 if they never do. */
uint32_t shape_patience_s(const struct shape *shape);
/* The demand that the shape's jobs settle for in the end. */
enum strictness shape_final_strictness(const struct shape *shape);
/* The least that they are tried with, if only to learn why they wait. */
enum strictness shape_loosest_strictness(const struct shape *shape);
bool shape_may_preempt(const struct shape *shape);
struct shape_size shape_size(const struct shape *shape);
/* For side tables: the shape's own slot, and those of its class and its lane. */
struct side_slot shape_slot(const struct shape *shape);
struct side_slot shape_slot_of_class(const struct shape *shape);
struct side_slot shape_slot_of_lane(const struct shape *shape);
/* The placement that shape_smallest() sums up. */
void shape_place_smallest(const struct shape *shape, const struct books_view *books, struct placement *placement);

/* A copy, whose size can be changed to learn what would become of others of its lane. It borrows from the shape, and
 * has the same slots. */
struct shape *shape_sample_new(const struct shape *shape);
void shape_sample_resize(struct shape *sample, struct shape_size size);
void shape_sample_free(struct shape *sample);
/* Makes a zeroed alloc into the one that a job of the shape would have from `start`, with no placement yet. `job` may
 * be NULL. */
void shape_begin_alloc(const struct shape *shape, struct alloc *alloc, struct sched_job *job, int64_t start,
                       size_t rank);

struct shape_table;

/* `policy` may be NULL. */
struct shape_table *shape_table_new(const struct books_view *books, struct policy *policy);
/* Frees the shapes that are left too. */
void shape_table_free(struct shape_table *table);
void shape_table_set_explainer(struct shape_table *table, infeasible_explainer *explainer);
/* The shapes that there are stay with their users, and are given to no others. */
void shape_table_outdate(struct shape_table *table);
/* A job of the shape has joined the queue; see job_mix.h. */
void shape_table_note_arrival(struct shape_table *table, const struct shape *shape);
size_t shape_table_count(const struct shape_table *table);

/* See sched_get_exact_shape(). */
struct shape *shape_table_get(struct shape_table *table, const struct partition *partition, const JobSpec *spec,
                              uint32_t limit_s, struct error *err);
/* The shape of a heterogeneous job with these components, if there is one; or NULL. It counts as a get. */
struct shape *shape_table_find_het(struct shape_table *table, const struct het *het);
/* Makes one that goes by the member `last`, and takes over `het`. It has one use of each member, which whoever frees it
 * must put back. */
struct shape *shape_table_add_het(struct shape_table *table, struct het *het, const struct shape *last, Reason bar,
                                  const struct limit *barring_limit);
/* Whether shape_table_put() would free the shape. */
bool shape_has_one_user(const struct shape *shape);
void shape_table_put(struct shape_table *table, struct shape *shape);
/* See sched_would_make_shape(). */
bool shape_table_would_make(const struct shape_table *table, const struct partition *partition, const JobSpec *spec,
                            const struct shape *shape);
