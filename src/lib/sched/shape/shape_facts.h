/* shape_facts: all that follows from a spec in one partition, whatever else runs or waits.
 *
 * That is whether the job could ever run, what it asks for as limits and priorities count it, and whether the partition
 * or a limit bars it. These are the rules; shape.c only shares their results among jobs. */
#pragma once

#include "lib/policy/priority.h"
#include "lib/sched/books/books.h"
#include "lib/sched/shape/allowed_nodes.h"
#include "lib/sched/shape/footprint.h"
#include "lib/sched/shape/strictness.h"

struct shape_facts {
    const struct assoc_policy *assoc_policy;     /* or NULL */
    const struct sched_reservation *reservation; /* or NULL */
    struct allowed_nodes *nodes;                 /* which owns the demands' lists */
    struct priority_factors priority_factors;    /* their assoc_policy is NULL if the jobs come with a priority */
    uint32_t uid;
    Reason bar;
    const struct limit *barring_limit;
    struct footprint smallest;
    uint64_t largest_gpu_mb; /* of those that it could have a SHARING_PART of */
    struct demand *relaxed;  /* NULL if that is the same as the next */
    struct demand demand;    /* as asked */
};

/* Given the first five fields and the demand as asked, works out the rest, and lists what the job asks for. False, with
 * the refusal, if the job could not run even on an empty cluster. `explainer` may be NULL. Call shape_facts_done()
 * either way. */
bool shape_facts_complete(struct shape_facts *facts, const struct books_view *books, const JobSpec *spec,
                          infeasible_explainer *explainer, struct tres_list *asked, struct error *err);
void shape_facts_done(struct shape_facts *facts);

/* What a SHARING_PART counts as on each node, in GPUs. An amount of memory is least of the largest GPU, so no placement
 * counts for less. */
double shape_facts_least_part(const struct shape_facts *facts);

/* The least that the job would settle for, on an empty cluster. */
bool shape_facts_place_smallest(const struct shape_facts *facts, const struct books_view *books,
                                struct placement *placement);

static inline const struct demand *shape_facts_demand(const struct shape_facts *facts, enum strictness strictness)
{
    return strictness == RELAXED && facts->relaxed ? facts->relaxed : &facts->demand;
}
