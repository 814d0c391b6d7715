/* het_attempt: a heterogeneous job's try at starting, now or at a later time.
 *
 * Each component makes a plain attempt of its own. Meanwhile those that have been placed are in the books as
 * ALLOC_TRIED, so every rule about room, limits and licences counts them with no more ado. They are gone again when a
 * call returns. The job gets a place for all its components or for none, so two such jobs cannot deadlock.
 *
 * `whole` is the attempt of the job's own shape. On success its `components` are placed. */
#pragma once

#include "lib/sched/backfill/start_attempt.h"
#include "lib/sched/backfill/timeline.h"

/* Tries to place the component with that index, under the shape and at the strictness that `part` has. */
typedef bool component_placer(void *context, struct start_attempt *part, size_t index);

/* Sets whole->breach to the first that kept a component from its place. */
bool het_attempt_each(struct books *books, struct start_attempt *whole, enum strictness strictness,
                      component_placer *placer, void *context);

/* Each is for the whole job what its namesake in start_attempt.h is for a plain one. */
bool het_attempt_is_within_limits(struct books *books, struct start_attempt *whole);
/* A component with --time-min is shortened if it must be. */
bool het_attempt_place(struct books *books, struct start_attempt *whole, enum strictness strictness);
/* `booked` has an alloc for each component. */
bool het_attempt_take(struct books *books, struct start_attempt *whole, const struct alloc *booked);
bool het_attempt_is_over_limit_alone(struct books *books, struct start_attempt *whole, enum strictness strictness);

/* For one component, which then takes no more nodes than it must. */
bool het_attempt_place_least(struct start_attempt *part);

/* As timeline_find(): moves an attempt that is not at once to the first time at which all components fit. Sets
 * whole->met_limit. */
bool het_attempt_find_time(struct books *books, struct timeline *timeline, struct start_attempt *whole,
                           enum strictness strictness, int64_t before);
