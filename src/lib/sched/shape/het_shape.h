/* het_shape: all that follows from the components of a heterogeneous job, whatever else runs or waits.
 *
 * That is whether they could ever run together, whether a limit bars them as a whole though it bars none alone, and
 * where the job stands in the queue. It is to such a job what shape_facts is to any other. */
#pragma once

#include "lib/sched/books/books.h"
#include "lib/sched/shape/shape.h"

/* See sched_get_het_shape(). */
struct shape *het_shape_get(struct shape_table *table, const struct books_view *books,
                            const struct het_component *components, size_t count, struct error *err);
